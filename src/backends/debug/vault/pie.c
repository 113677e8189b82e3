/* What a debug build needs besides, if it is linked as a PIE. This file comes first in the link. */
#include "backends/debug/pie_tls.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* The start files name this, though nothing calls it. */
int main(void)
{
    return EXIT_FAILURE;
}

/* A PIE gets a copy of each variable of libc's that it names, which libc then never updates. */
char __libc_single_threaded = 0;
char **environ = (char *[]){NULL};

extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

/* With a value, it is in .tdata, and so at the start of the segment. */
static _Thread_local _Alignas(PC_PIE_TLS_DISTANCE) char first_variable = 1;
static pthread_key_t saved_variables;

/* The compiler must forget the variable's size, and an alignment that it lacks at run time. */
static char *place(void)
{
    char *volatile address = &first_variable;

    return address;
}

static void load_initial_values(void)
{
    const ElfW(Phdr) *tls = pc_pie_tls_segment(&__ehdr_start);

    memset(place(), 0, tls->p_memsz);
    memcpy(place(), (const char *)&__ehdr_start + tls->p_vaddr, tls->p_filesz);
}

/* This runs before every constructor. */
__attribute__((used,
               section(".init_array.00000"))) static void (*load_first)(void) = load_initial_values;

void pc_pie_tls_load(void)
{
    const void *saved = pthread_getspecific(saved_variables);

    if (saved == NULL)
        load_initial_values();
    else
        memcpy(place(), saved, pc_pie_tls_segment(&__ehdr_start)->p_memsz);
}

void pc_pie_tls_save(void)
{
    size_t size = pc_pie_tls_segment(&__ehdr_start)->p_memsz;
    void *saved = pthread_getspecific(saved_variables);

    /* The dynamic linker also ends a program that has no memory for thread-local variables. */
    if (saved == NULL &&
        ((saved = malloc(size)) == NULL || pthread_setspecific(saved_variables, saved) != 0))
        abort();
    memcpy(saved, place(), size);
}

int pc_pie_tls_start(void)
{
    int err = pthread_key_create(&saved_variables, free);

    if (err == 0)
        pc_pie_tls_save(); /* what the constructors left */
    return err;
}

/* C++ and Rust register these for thread-local variables. They run as a thread ends. */
struct destructor {
    void (*run)(void *);
    void *variable;
};

static void destroy(void *argument)
{
    struct destructor *destructor = argument;

    pc_pie_tls_load();
    destructor->run(destructor->variable);
    pc_pie_tls_save();
    free(destructor);
}

int __real___cxa_thread_atexit_impl(void (*run)(void *), void *variable, void *library);

int __wrap___cxa_thread_atexit_impl(void (*run)(void *), void *variable, void *library)
{
    struct destructor *destructor = malloc(sizeof *destructor);

    if (destructor == NULL)
        return -1;
    *destructor = (struct destructor){run, variable};
    return __real___cxa_thread_atexit_impl(destroy, destructor, library);
}
