// What the engine must do, in terms of the C cipher.
#pragma once

#include "qarma.h"

#include <list>

enum Privilege : unsigned {
    USER = 0,
    SUPERVISOR = 1,
    MACHINE = 3,
};

constexpr uint32_t CUSTOM_0 = 0x0b, SYSTEM = 0x73, FIRST_KEY_CSR = 0x5f0, CSRRW = 1, CSRRWI = 5;

struct Request {
    uint32_t instruction;
    unsigned privilege;
    uint64_t rs1, rs2;

    unsigned bits(unsigned high, unsigned low) const
    {
        return instruction >> low & ((2U << (high - low)) - 1);
    }
};

struct Reply {
    uint64_t rd = 0;
    bool illegal = false, tampered = false;
    unsigned cycles = 1;

    bool operator==(const Reply &) const = default;
};

inline uint32_t cipher_instruction(bool is_decrypt, unsigned key, unsigned start, unsigned end)
{
    return (end << 4 | start << 1 | unsigned(is_decrypt)) << 25 | key << 12 | CUSTOM_0;
}

inline uint32_t key_instruction(unsigned key, unsigned half, unsigned funct3 = CSRRW)
{
    return (FIRST_KEY_CSR + 2 * key + half) << 20 | funct3 << 12 | SYSTEM;
}

struct Model {
    struct Entry {
        unsigned key;
        uint64_t tweak, word;

        bool operator==(const Entry &) const = default;
    };

    qarma_key keys[8] = {};
    std::list<Entry> recent; // the latest first

    Reply run(const Request &request)
    {
        if (request.privilege != SUPERVISOR && request.privilege != MACHINE)
            return {.illegal = true};
        if (request.bits(6, 0) == CUSTOM_0)
            return run_cipher(request);
        return {.illegal = request.bits(6, 0) != SYSTEM || !write_key(request)};
    }

    bool write_key(const Request &request)
    {
        unsigned half = request.bits(31, 20) - FIRST_KEY_CSR;
        unsigned key = half / 2;
        unsigned funct3 = request.bits(14, 12);
        bool reads = request.bits(11, 7) != 0 || (funct3 != CSRRW && funct3 != CSRRWI);

        if (key > 7 || reads || (key == 0 && request.privilege != MACHINE))
            return false;
        (half % 2 != 0 ? keys[key].whitening : keys[key].core) =
            funct3 == CSRRWI ? request.bits(19, 15) : request.rs1;
        recent.remove_if([key](const Entry &entry) { return entry.key == key; });
        return true;
    }

    Reply run_cipher(const Request &request)
    {
        unsigned key = request.bits(14, 12);
        unsigned start = request.bits(28, 26);
        unsigned end = request.bits(31, 29);
        uint64_t word = request.rs1;
        Reply reply;

        if (!qarma_range_is_valid(start, end))
            return {.illegal = true};
        if (request.bits(25, 25) != 0)
            reply.tampered = !qarma_unseal(&keys[key], word, request.rs2, start, end, &reply.rd);
        else
            reply.rd = word = qarma_seal(&keys[key], request.rs1, request.rs2, start, end);
        reply.cycles = use({key, request.rs2, word}) ? 1 : 3;
        return reply;
    }

    bool use(const Entry &entry)
    {
        bool is_hit = recent.remove(entry) != 0;

        recent.push_front(entry);
        if (recent.size() > ENTRIES)
            recent.pop_back();
        return is_hit;
    }
};
