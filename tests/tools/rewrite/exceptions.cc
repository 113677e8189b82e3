// Throws through a call, and from two faulting loads, which test_programs.py plants sequences in.
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <sys/mman.h>

extern "C" {
__attribute__((visibility("hidden"))) void far_thrower(int);
__attribute__((visibility("hidden"))) extern volatile int far_variable[];

void thrower(int value)
{
    throw value;
}
}

namespace
{

char unreadable[32 << 20];

struct Witness {
    const char *name;
    ~Witness()
    {
        std::printf("left %s\n", name);
    }
};

template <typename Action>
__attribute__((noinline)) void catch_from(const char *name, Action action)
{
    try {
        Witness witness{name};
        action();
    } catch (int value) {
        std::printf("caught %d from %s\n", value, name);
    }
}

} // namespace

int main(int argc, char **)
{
    struct sigaction action = {};
    char *page = reinterpret_cast<char *>((reinterpret_cast<uintptr_t>(unreadable) | 4095) + 1);

    action.sa_handler = thrower;
    action.sa_flags = SA_NODEFER;
    if (sigaction(SIGSEGV, &action, nullptr) != 0 || mprotect(page, 30 << 20, PROT_NONE) != 0)
        return 1;
    char *volatile hidden = page;
    char *base = hidden;
    catch_from("a call", [=] { far_thrower(argc); });
    catch_from("a moved load", [] { std::printf("%d\n", far_variable[1]); });
    catch_from("a store with borrowed registers",
               [=] { *reinterpret_cast<volatile int *>(base + 0xef010f) = 0x28ae0f; });
}
