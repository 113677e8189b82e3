/* A vault in C++: constructors, the standard library and exceptions. */
#include <privcall/vault.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <map>
#include <random>
#include <stdexcept>
#include <string>

namespace
{

std::map<std::string, std::string> notes = {{"first", "constructed"}};
thread_local std::string last_key = "none";
PRIVCALL_SHARED std::atomic<int> destroyed;
std::ifstream device("/dev/urandom");

struct counted {
    ~counted()
    {
        destroyed++;
    }
} global;

} // namespace

namespace notebook
{

enum class mood : uint8_t {
    calm,
    text,
    number,
    memory
};

PRIVCALL_DEFINE_SETUP(store, privcall_in, key, const privcall_in, text)
{
    notes[key.data].assign(text.data, text.len);
    return 0;
}

/* The library throws for a missing key, and the routine catches that. */
PRIVCALL_DEFINE(look_up, privcall_in, key, privcall_out, out)
try {
    counted local;
    const std::string &text = notes.at(last_key = key.data);

    return privcall_put(out, text.data(), text.size());
} catch (const std::out_of_range &) {
    return -ENOENT;
}

PRIVCALL_DEFINE(throw_up, mood, how, privcall_out, out)
{
    const std::string &secret = notes.at("secret");
    counted local;

    privcall_put(out, secret.data(), secret.size());
    if (how == mood::text)
        throw std::runtime_error(secret);
    if (how == mood::number)
        throw 7;
    if (how == mood::memory)
        throw std::bad_alloc();
    return 0;
}

PRIVCALL_DEFINE(reverse, const privcall_public_in, text, privcall_public_out, out)
{
    char *place = static_cast<char *>(privcall_place(out, text.len));

    if (place == nullptr)
        return -ENOSPC;
    std::reverse_copy(text.data, text.data + text.len, place);
    return privcall_put(out, place, text.len);
}

} // namespace notebook

/* Some back ends call a routine without arguments in another way. */
PRIVCALL_DEFINE(throw_at_once)
{
    return std::stoi("no number");
}

PRIVCALL_DEFINE(terminate)
{
    try {
        throw std::runtime_error(notes.at("secret"));
    } catch (...) {
        std::terminate();
    }
}

PRIVCALL_DEFINE(times_destroyed)
{
    return destroyed;
}

PRIVCALL_DEFINE(draw, privcall_in, token)
{
    std::random_device source(token.data);

    return std::uniform_int_distribution<int64_t>()(source);
}

PRIVCALL_DEFINE(draw_from_stream)
{
    uint64_t drawn;

    device.exceptions(std::ios::failbit);
    device.read(reinterpret_cast<char *>(&drawn), sizeof drawn);
    return static_cast<int64_t>(drawn >> 1);
}
