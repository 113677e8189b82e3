/* Reads /proc/PID/maps, and the lines of the same form that head each part of smaps. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pc_maps_entry {
    uint64_t start, end;
    int protection; /* PROT_READ, PROT_WRITE and PROT_EXEC */
    bool is_shared;
    uint64_t offset, inode;
    /*
     * As the kernel writes it: a path, perhaps with " (deleted)" after it, a name in brackets, or
     * "". It points into the line, so a visitor that keeps it must make a copy.
     */
    const char *name;
};

/* A result other than 0 ends the walk, and becomes its result. */
typedef int pc_maps_visitor(const struct pc_maps_entry *entry, void *context);

/*
 * Parses one line, and cuts off its newline. If it is no such line, as most of smaps is not, gives
 * false and changes nothing. Uses neither malloc nor errno.
 */
bool pc_maps_parse(char *line, struct pc_maps_entry *entry);

/*
 * Visits each mapping in the file at `path`. The list is read whole first, so `visit` may change
 * the mappings. Gives 0, the visitor's result, or a negative errno if the file cannot be read.
 */
int pc_maps_for_each(const char *path, pc_maps_visitor *visit, void *context);

/*
 * The same for code that may use neither libc nor errno. It visits while it reads, and cuts each
 * line, and so perhaps the name, to PC_MAPS_SHORT_LINE bytes.
 */
#define PC_MAPS_SHORT_LINE 255
int pc_maps_for_each_without_libc(const char *path, pc_maps_visitor *visit, void *context);
