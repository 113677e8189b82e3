// What the front end tells the back end. Only the front end knows C's types, and only the back end
// sees each load, store and copy. So the front end wraps an expression in a call of a mark, a
// function that gives back its first argument and has a Layout as its second, and the back end
// replaces it. No mark is ever defined: one that was missed fails the link.
#pragma once

#include <cstdint>
#include <sstream>
#include <string>
#include <vector>

namespace sealed
{

enum class Spills {
    Ignore,
    Warn,
    Error
};

struct Options {
    bool function_pointers = false;
    bool return_addresses = false;
    // A null function pointer is then a word of zeros, as a kernel's allocators leave it.
    bool plain_null = false;
    bool list_pointers = false;
    // The plug-in then seals nothing, and keeps function pointers in a region instead.
    bool code_pointers = false;
    Spills spills = Spills::Warn;
};

inline Options options;

constexpr unsigned return_address_key = 1;
constexpr unsigned function_pointer_key = 2;
constexpr unsigned field_key = 3;
constexpr unsigned spill_key = 5;
constexpr unsigned word_size = 8;

// As in <privcall/sealed.h>.
constexpr char checked_annotation[] = "privcall.sealed";
constexpr char unchecked_annotation[] = "privcall.sealed.unchecked";
// Starts the annotation of a static object. Its layout follows.
constexpr char static_annotation[] = "privcall.static ";

namespace mark
{
// The address of a sealed value, for loads and stores.
constexpr char access[] = "privcall.mark.access";
// A value that initialises a sealed one. The run's offset is to be added to the store's address.
constexpr char initial[] = "privcall.mark.initial";
// The address of an object that may be the source of a copy.
constexpr char copied[] = "privcall.mark.copied";
// The first argument of memset or bzero.
constexpr char filled[] = "privcall.mark.filled";
// The result of calloc.
constexpr char allocated[] = "privcall.mark.allocated";
} // namespace mark

// How one value is sealed.
struct Slot {
    unsigned bytes = word_size;
    bool checked = false;
    // With the option code-pointers, it is a pc_slot_kind instead.
    unsigned key = field_key;

    unsigned words() const
    {
        return checked && bytes == word_size ? 2 : 1;
    }

    unsigned size() const
    {
        return words() * word_size;
    }

    bool has_plain_null() const
    {
        return options.plain_null && key == function_pointer_key;
    }

    bool operator==(const Slot &other) const
    {
        return bytes == other.bytes && checked == other.checked && key == other.key;
    }
};

// An array of structs that encloses a field, so that the field occurs `count` times.
struct Repeat {
    // For a flexible array this is 0, which stands for as many as there is room for.
    uint64_t count;
    uint64_t stride;
};

// One field, of `count` values. Until they are sealed, they are packed at the field's start.
struct Run {
    uint64_t offset = 0;
    Slot slot;
    uint64_t count = 1;
    std::vector<Repeat> repeats;
    bool in_union = false;
};

// Where the sealed values of a type are.
struct Layout {
    std::string name;
    // How far apart the objects of an array are; 0 for a type that cannot be in one.
    uint64_t stride = 0;
    std::vector<Run> runs;

    static Layout of_one_value(const std::string &name, Slot slot, uint64_t offset = 0)
    {
        return {name, 0, {Run{offset, slot, 1, {}}}};
    }

    std::string text() const
    {
        std::ostringstream out;
        out << name << '\n' << stride;
        for (const Run &run : runs) {
            out << ' ' << run.offset << ' ' << run.slot.bytes << ' ' << run.slot.checked << ' '
                << run.slot.key << ' ' << run.count << ' ' << run.in_union << ' '
                << run.repeats.size();
            for (const Repeat &repeat : run.repeats)
                out << ' ' << repeat.count << ' ' << repeat.stride;
        }
        return out.str();
    }

    static Layout parse(const std::string &text)
    {
        std::istringstream in(text);
        Layout layout;
        std::getline(in, layout.name) >> layout.stride;
        Run run;
        size_t depth = 0;
        while (in >> run.offset >> run.slot.bytes >> run.slot.checked >> run.slot.key >>
               run.count >> run.in_union >> depth) {
            run.repeats.resize(depth);
            for (Repeat &repeat : run.repeats)
                in >> repeat.count >> repeat.stride;
            layout.runs.push_back(run);
        }
        return layout;
    }
};

} // namespace sealed
