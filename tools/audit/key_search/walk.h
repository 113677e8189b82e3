/* Reads the memory of running processes, for `privcall audit --pid` and `privcall status`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* As grep and diff have it, trouble has a status apart from both answers. */
#define PC_EXIT_NO_VERDICT 2

#define PC_MAX_OVERLAP 16384

struct pc_pids {
    pid_t *all;
    size_t count;
};

/* Over all passes, a process keeps the one that comes last in this list. */
enum pc_search_state {
    PC_ENDED,
    PC_SEARCHED,
    PC_UNREADABLE,
    PC_VAULT,
};

struct pc_searched_process {
    pid_t pid;
    char name[64];
    enum pc_search_state state;
    const char *reason; /* why it is unreadable */
    bool has_ring_area;
    bool has_pkey_vault;
    uint64_t bytes;             /* searched, over all passes */
    struct pc_matches *matches; /* NULL until a search for a given key finds some of it */
    uint64_t last_record;       /* the address of the last one that `status` has counted */
};

struct pc_memory_piece {
    struct pc_searched_process *process;
    uint64_t address;
    const unsigned char *bytes;
    size_t size;
    bool is_in_program; /* mapped from the file of a program or a library */
};

struct pc_search {
    void (*examine)(const struct pc_memory_piece *piece);
    size_t overlap; /* a piece starts with this much of the one before, if the two adjoin */
    /* Leaves out the read-only parts of programs, and reads shared memory in one process only. */
    bool is_brief;
    uint64_t deadline_ns; /* 0 for none */

    struct pc_searched_process *processes; /* in the order in which they were first given */
    size_t count;
    unsigned passes;
    void *read_once; /* a tree of the mappings that need no second reading */
};

bool pc_pids_has(const struct pc_pids *pids, pid_t pid);
/* Leaves out this process, which may hold the key, and may well descend from the one named. */
void pc_pids_add(struct pc_pids *pids, pid_t pid);
void pc_pids_add_descendants(struct pc_pids *pids);
/* Gives 0 if there is no such process. */
pid_t pc_parent_of(pid_t pid);

/* One pass over the processes. */
void pc_search_processes(struct pc_search *search, const struct pc_pids *pids);
/* `task` is a thread's folder in /proc. PC_ENDED means that the thread has no memory any more. */
enum pc_search_state pc_search_memory(struct pc_search *search, int task,
                                      struct pc_searched_process *process);
