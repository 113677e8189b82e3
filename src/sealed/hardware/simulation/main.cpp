// Drives the Verilated engine, and stops at its first difference from the model.
//
//     simulation random COUNT     seeded instructions
//     simulation trace            the firmware's trace, from standard input
#include "Vcrypto_engine.h"
#include "model.h"

#include <cinttypes>
#include <err.h>
#include <iostream>
#include <map>
#include <random>
#include <sstream>

namespace
{

struct Bench {
    Vcrypto_engine engine;
    Model model;
    std::mt19937_64 random{2022};
    std::map<std::string, uint64_t> counts;

    void tick()
    {
        engine.clock = 0;
        engine.eval();
        engine.clock = 1;
        engine.eval();
        if (!engine.done && (engine.rd != 0 || engine.illegal || engine.tampered))
            errx(1, "an output is not zero between results");
    }

    void reset()
    {
        engine.reset = 1;
        tick();
        engine.reset = 0;
        model = {};
    }

    void offer(const Request &request)
    {
        engine.start = 1;
        engine.instruction = request.instruction;
        engine.privilege = request.privilege;
        engine.rs1 = request.rs1;
        engine.rs2 = request.rs2;
    }

    Reply run_engine(const Request &request)
    {
        unsigned cycles = 1;

        if (!engine.ready)
            errx(1, "the engine is not ready after a result");
        offer(request);
        for (tick(); !engine.done && cycles < 10; cycles++) {
            if (engine.ready)
                errx(1, "the engine is ready while it is at work");
            offer({key_instruction(0, 0), MACHINE, random(), random()}); // must be ignored
            tick();
        }
        engine.start = 0;
        return {engine.rd, engine.illegal != 0, engine.tampered != 0, cycles};
    }

    Reply run(const Request &request)
    {
        Reply got = run_engine(request);
        Reply wanted = model.run(request);

        if (got != wanted)
            errx(1,
                 "instruction %08x in mode %u on %016" PRIx64 ", %016" PRIx64
                 " differs: rd %016" PRIx64 "/%016" PRIx64
                 ", illegal %d/%d, tampered %d/%d, cycles %u/%u (engine/model)",
                 request.instruction, request.privilege, request.rs1, request.rs2, got.rd,
                 wanted.rd, got.illegal, wanted.illegal, got.tampered, wanted.tampered, got.cycles,
                 wanted.cycles);
        count(request, got);
        return got;
    }

    void count(const Request &request, const Reply &reply)
    {
        if (reply.illegal || request.bits(6, 0) != CUSTOM_0) {
            counts[reply.illegal ? "illegal" : "key_writes"]++;
            return;
        }
        counts[request.bits(25, 25) != 0 ? "decrypts" : "encrypts"]++;
        counts["hits"] += reply.cycles == 1;
        counts["tampered"] += reply.tampered;
        counts["cycles"] += reply.cycles;
    }

    // An empty line ends the report.
    void report()
    {
        for (const auto &[name, count] : counts)
            std::cout << name << ' ' << count << '\n';
        std::cout << '\n';
        counts.clear();
    }

    unsigned below(unsigned limit)
    {
        return random() % limit;
    }
};

Request fresh_request(Bench &bench)
{
    unsigned end = bench.below(8);
    unsigned start = bench.below(end + 1);
    uint32_t registers = bench.random() & 0x01ff8f80;

    return {cipher_instruction(bench.below(4) == 0, bench.below(8), start, end) | registers,
            bench.below(2) != 0 ? SUPERVISOR : MACHINE, bench.random(), bench.random()};
}

Request key_request(Bench &bench)
{
    uint32_t instruction = key_instruction(bench.below(8), bench.below(2),
                                           bench.below(2) != 0 ? CSRRW : bench.below(8));

    return {instruction | bench.below(32) << 15, bench.below(4), bench.random(), bench.random()};
}

// One step from a request that the buffer may hold, or that the rules allow.
void disturb(Bench &bench, Request &request)
{
    switch (bench.below(16)) {
    case 0:
        request.instruction ^= 1U << bench.below(32);
        break;
    case 1:
        request.privilege = bench.below(4);
        break;
    case 2:
        request.rs1 ^= UINT64_C(1) << bench.below(64);
        break;
    case 3:
        request.rs2 ^= UINT64_C(1) << bench.below(64);
        break;
    default:
        break;
    }
}

// Goes on until `count` instructions have used the cipher or its buffer.
void run_random(Bench &bench, uint64_t count)
{
    std::vector<Request> earlier(ENTRIES + 4, fresh_request(bench));

    while (bench.counts["encrypts"] + bench.counts["decrypts"] < count) {
        Request &place = earlier[bench.below(earlier.size())];
        unsigned kind = bench.below(16);
        Request request = kind == 0 ? key_request(bench) : kind < 6 ? fresh_request(bench) : place;

        disturb(bench, request);
        Reply reply = bench.run(request);
        if (request.bits(6, 0) == CUSTOM_0 && !reply.illegal) {
            place = request;
            if (!reply.tampered && bench.below(4) != 0) // its inverse comes next
                place = {request.instruction ^ 1U << 25, request.privilege, reply.rd, request.rs2};
        }
        if (bench.below(8) == 0)
            bench.tick();
        if (bench.below(50000) == 0) {
            bench.offer(fresh_request(bench));
            bench.tick();
            bench.reset();
        }
    }
    bench.report();
}

// A trace has neither keys nor sealed words, so this makes its own.
bool replay(Bench &bench, std::istream &line)
{
    char kind = 0;
    unsigned key = 0, start = 0, end = 0;
    uint64_t tweak = 0, value = 0;

    if (line >> kind >> std::hex && kind == 'c') {
        if (!(line >> bench.counts["instructions"]))
            return false;
        bench.report();
        return true;
    }
    if (!(line >> key) || key > 7)
        return false;
    if (kind == 'k')
        return !bench.run({key_instruction(key, 0), MACHINE, bench.random(), 0}).illegal;
    if (!(line >> start >> end >> tweak >> value) || !qarma_range_is_valid(start, end) ||
        (kind != 'e' && kind != 'd'))
        return false;
    if (kind == 'd')
        value = qarma_encrypt(&bench.model.keys[key], value, tweak);
    return !bench.run({cipher_instruction(kind == 'd', key, start, end), SUPERVISOR, value, tweak})
                .tampered;
}

// A count of instructions ends a part of the trace. The buffer keeps its entries for the next.
void run_trace(Bench &bench)
{
    std::string text;
    bool ends_in_count = false;

    for (unsigned number = 1; std::getline(std::cin, text); number++) {
        if (!text.starts_with("clb "))
            continue;
        std::istringstream line(text.substr(4));
        if (!replay(bench, line))
            errx(1, "line %u of the trace is not an event: %s", number, text.c_str());
        ends_in_count = bench.counts.empty();
    }
    if (ends_in_count)
        return;
    if (bench.counts["cycles"] == 0)
        errx(1, "the trace has no encrypt or decrypt; make it with firmware-trace.elf");
    bench.report();
}

} // namespace

int main(int argc, char **argv)
{
    Verilated::randReset(2); // registers start with noise, as they do in silicon
    Verilated::randSeed(2022);
    Bench bench;
    std::string mode = argc > 1 ? argv[1] : "";

    bench.reset();
    if (mode == "random" && argc == 3)
        run_random(bench, strtoull(argv[2], nullptr, 10));
    else if (mode == "trace" && argc == 2)
        run_trace(bench);
    else
        errx(2, "usage: simulation random COUNT, or simulation trace <FILE");
    return 0;
}
