/* Code that a program loads or makes once the guard is there. */
#include "keyed_fixture.h"

#include "support/proc.h"

#include <dlfcn.h>
#include <libgen.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define PAGE 4096UL

static void *load_beside_this_program(const char *name)
{
    char program[1024] = "", path[1100];

    require(readlink("/proc/self/exe", program, sizeof program - 1) > 0);
    require(snprintf(path, sizeof path, "%s/%s", dirname(program), name) > 0);
    return dlopen(path, RTLD_LAZY);
}

static void *symbol_of(void *library, const char *name)
{
    if (library == NULL)
        fail_msg("%s; %s", dlerror(), privcall_error());
    void *symbol = dlsym(library, name);
    require(symbol != NULL);
    return symbol;
}

static bool has_wrpkru(const void *code, size_t size)
{
    return memmem(code, size, "\x0f\x01\xef", 3) != NULL;
}

TEST(dlopen_works_with_lazy_binding_for_the_systems_libraries)
{
    unsigned char digest[32];

    open_keyed();
    double (*power)(double, double) = symbol_of(dlopen("libm.so.6", RTLD_LAZY), "pow");
    require(power(2, 10) == 1024);
    unsigned char *(*sha256)(const char *, size_t, unsigned char *) =
        symbol_of(dlopen("libcrypto.so.3", RTLD_LAZY), "SHA256");
    assert_memory_equal(sha256("abc", 3, digest), "\xba\x78\x16\xbf", 4);
    assert_ok(keyed_nothing(vault, NULL));
}

TEST(a_library_with_a_stray_wrpkru_is_rewritten_as_it_loads)
{
    void *library = load_beside_this_program("libstray-bytes.so");

    require(has_wrpkru(symbol_of(library, "stray_value"), 8) && dlclose(library) == 0);
    open_keyed();
    for (int round = 0; round < 50; round++) {
        library = load_beside_this_program("libstray-bytes.so");
        int (*stray_value)(void) = symbol_of(library, "stray_value");
        require(!has_wrpkru(stray_value, 8));
        assert_int_equal(stray_value() + 1, 0xef0110);
        require(dlclose(library) == 0);
    }
}

TEST(code_may_be_mapped_and_unmapped_thousands_of_times)
{
    open_keyed();
    for (int round = 0; round < 2100; round++) {
        void *page = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        require(page != MAP_FAILED && munmap(page, PAGE) == 0);
    }
}

TEST(a_library_that_cannot_be_rewritten_is_refused_with_the_cause)
{
    void *library = load_beside_this_program("libstray-data.so");
    struct privcall_vault *refused;

    require(library != NULL);
    assert_fails(ENOTSUP, privcall_open(&refused, &keyed_image, NULL));
    assert_error_mentions("libstray-data.so");
    require(dlclose(library) == 0);
    open_keyed();
    assert_null(load_beside_this_program("libstray-data.so"));
    assert_error_mentions("cannot be rewritten");
}

TEST(the_filter_binds_a_library_whether_it_came_before_the_guard_or_after)
{
    for (int is_early = 0; is_early < 2; is_early++) {
        IN_CHILD () {
            if (!is_early)
                open_keyed();
            long (*call)(long, long) =
                symbol_of(load_beside_this_program("libstray-bytes.so"), "raw_system_call");
            if (is_early) {
                assert_int_equal(call(SYS_personality, 0), 0);
                open_keyed();
            }
            assert_int_equal(call(SYS_getpid, 0), getpid());
            assert_int_equal(call(SYS_personality, 0), -EPERM);
        }
    }
}

static int make_executable(const char *code, size_t size, int (**function)(void))
{
    void *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    require(page != MAP_FAILED);
    memcpy(page, code, size);
    *function = page;
    return mprotect(page, PAGE, PROT_READ | PROT_EXEC);
}

TEST(generated_code_runs_unless_it_could_open_the_key_or_dodge_the_filter)
{
    int (*function)(void);

    open_keyed();
    require(make_executable("\xb8\x2a\0\0\0\xc3", 6, &function) == 0);
    assert_int_equal(function(), 42);
    require(mprotect(function, PAGE, PROT_READ | PROT_WRITE) == 0);
    ((volatile char *)function)[1] = 43;
    require(mprotect(function, PAGE, PROT_READ | PROT_EXEC) == 0);
    assert_int_equal(function(), 43);
    assert_ptr_equal(mremap(function, PAGE, 2 * PAGE, MREMAP_MAYMOVE), MAP_FAILED);

    assert_errno(EACCES, make_executable("\x0f\x01\xef\xc3", 4, &function));
    assert_errno(EACCES, make_executable("\x0f\x05\xc3", 3, &function));
    assert_errno(EACCES, mprotect(function, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC));
    assert_error_mentions("writable");
}

TEST(ordinary_memory_can_still_be_moved_and_grown)
{
    open_keyed();
    char *pages = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(pages != MAP_FAILED);
    pages[0] = 9;
    pages = mremap(pages, PAGE, 64 * MIB, MREMAP_MAYMOVE);
    require(pages != MAP_FAILED && pages[0] == 9 && munmap(pages, 64 * MIB) == 0);
}

TEST(a_program_with_writable_code_is_refused_until_it_gives_that_up)
{
    void *page =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    require(page != MAP_FAILED);
    assert_fails(ENOTSUP, privcall_open(&vault, &keyed_image, NULL));
    assert_error_mentions("writable");
    require(munmap(page, PAGE) == 0);
    open_keyed();
}

/* libprivcall loads each one when it is first wanted, which may be after a vault has opened. */
TEST(the_other_modules_load_under_the_guard_and_a_later_open_needs_no_file)
{
    static const char *const names[] = {"ring", "smap"};
    char path[1100];
    Dl_info library;

    require(dladdr(dlsym(RTLD_NEXT, "privcall_open"), &library) != 0);
    int folder_length = (int)(strrchr(library.dli_fname, '/') - library.dli_fname);
    open_keyed();
    for (size_t i = 0; i < COUNT(names); i++) {
        require(snprintf(path, sizeof path, "%.*s/privcall/modules/%s.so", folder_length,
                         library.dli_fname, names[i]) > 0);
        require(dlopen(path, RTLD_NOW) != NULL);
    }
    assert_ok(keyed_nothing(vault, NULL));
    close_vault();
    /* As after chroot, no file can be opened. */
    require(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0);
    open_keyed();
    assert_ok(keyed_nothing(vault, NULL));
}

static void *open_on_thread(void *result)
{
    *(int *)result = privcall_open(&vault, &keyed_image, NULL);
    return NULL;
}

static int result_of_open = 1;

/* constructor.c calls this. */
__attribute__((visibility("default"))) void while_loading(void)
{
    pthread_t thread;

    require(pthread_create(&thread, NULL, open_on_thread, &result_of_open) == 0);
    require(pthread_join(thread, NULL) == 0);
}

TEST(open_does_not_wait_for_another_threads_constructor)
{
    /* This open is refused, but loads the module. */
    require(setenv("PRIVCALL_ACCEPT", "swap", 1) == 0);
    assert_int_equal(privcall_open(&vault, &keyed_image, NULL), -ENOTSUP);

    require(setenv("PRIVCALL_ACCEPT", "code-gaps,swap", 1) == 0);
    require(load_beside_this_program("libwith-constructor.so") != NULL);
    assert_ok(result_of_open);
    assert_ok(keyed_nothing(vault, NULL));
}
