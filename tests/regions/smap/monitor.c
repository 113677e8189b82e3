/* A bug cannot have the monitor, or the kernel on the monitor's thread, reach the zone for it. */
#include "ring0.h"

#include <dlfcn.h>
#include <link.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define AT_CODE   (2 * PAGE)

static struct specimen shared;

/* The first page of an object, with unwind tables for one function. A gap and the code follow. */
struct headers {
    Elf64_Ehdr file;
    Elf64_Phdr segments[2];
    uint8_t encodings[4];
    uint32_t eh_frame, count, function, entry;
    uint32_t common[4], length, back;
    uint64_t start, size, end;
} __attribute__((packed));
#define AT(field) offsetof(struct headers, field)

static bool monitor_finds_popf(int protection, uint32_t count, uint64_t start)
{
    const struct headers headers = {
        .file = {ELFMAG, .e_phoff = AT(segments), .e_phnum = 2},
        .segments = {{PT_LOAD, PF_R | PF_X, .p_filesz = 1UL << 40},
                     {PT_GNU_EH_FRAME, .p_vaddr = AT(encodings)}},
        .encodings = {1, 0x03, 0x03, 0x3b},
        .count = count,
        .function = start - AT(encodings),
        .entry = AT(length) - AT(encodings),
        .common = {12, 0, 0x78010001, 16},
        .length = 28,
        .back = AT(back) - AT(common),
        .start = start,
        .size = 2 * PAGE,
    };
    char *object = (char *)mmap(NULL, 4 * PAGE, PROT_NONE, ANONYMOUS, -1, 0) + PAGE;

    require(mprotect(object, 3 * PAGE, PROT_READ | PROT_WRITE) == 0);
    memcpy(object, &headers, sizeof headers);
    memcpy(object + AT_CODE, POP_FLAGS STAC, sizeof(POP_FLAGS STAC)); /* so it is never confined */
    require(mprotect(object, PAGE, protection) == 0 && mprotect(object + PAGE, PAGE, 0) == 0);
    require(mprotect(object + AT_CODE, PAGE, PROT_READ | PROT_EXEC) == 0);
    ((void (*)(uint64_t))(object + AT_CODE))(ACCESS_FLAG);

    const bool was_found = !is_open(&shared);
    privcall_region_leave(shared.region);
    return was_found;
}

/* The last two lead out of the object, where the monitor would fault. */
TEST(the_monitor_follows_no_unwind_table_that_is_writable_or_leads_astray)
{
    shared = make(PRIVCALL_REGION_SECRET);
    assert_true(monitor_finds_popf(PROT_READ, 1, AT_CODE));
    assert_false(monitor_finds_popf(PROT_READ | PROT_WRITE, 1, AT_CODE));
    assert_false(monitor_finds_popf(PROT_READ, 1, PAGE));
    assert_false(monitor_finds_popf(PROT_READ, 2 * PAGE / 8, AT_CODE));
}

static struct {
    char *page;
    int protection;
} parts[16];

static int find_parts(struct dl_phdr_info *object, size_t size, void *count)
{
    (void)size;
    if (!strstr(object->dlpi_name, "/libprivcall.so") && !strstr(object->dlpi_name, "/smap.so"))
        return 0;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *each = &object->dlpi_phdr[i];

        if (each->p_type != PT_GNU_RELRO && (each->p_type != PT_LOAD || each->p_flags & PF_W))
            continue;
        parts[*(size_t *)count].page = (char *)((object->dlpi_addr + each->p_vaddr) & -PAGE);
        parts[(*(size_t *)count)++].protection = PROT_READ | (each->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return 0;
}

TEST(no_mapping_call_changes_the_librarys_code_constants_or_relocated_pointers)
{
    char *spare = mmap(NULL, PAGE, PROT_READ, ANONYMOUS, -1, 0);
    size_t count = 0;

    dl_iterate_phdr(find_parts, &count);
    const size_t in_library = count;
    require(dlopen(SMAP_MODULE, RTLD_NOW) != NULL);
    count = 0;
    dl_iterate_phdr(find_parts, &count);
    assert_in_range(in_library, 2, count - 2);
    assert_in_range(count, 4, COUNT(parts));
    for (size_t i = 0; i < count; i++)
        require(mprotect(parts[i].page, PAGE, parts[i].protection) == 0 &&
                madvise(parts[i].page, PAGE, MADV_DOFORK) == 0);
    make(PRIVCALL_REGION_SECRET);
    for (size_t i = 0; i < count; i++) {
        char *page = parts[i].page;

        assert_errno(EPERM, mprotect(page, PAGE, PROT_READ | PROT_WRITE));
        assert_errno(EPERM, madvise(page, PAGE, MADV_DONTNEED));
        assert_errno(EPERM, munmap(page, PAGE));
        assert_errno(EPERM, (long)mmap(page, PAGE, PROT_READ, ANONYMOUS | MAP_FIXED, -1, 0));
        assert_errno(EPERM, (long)mremap(page, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, spare));
        assert_errno(EPERM, (long)mremap(spare, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, page));
        assert_int_equal(madvise(page, PAGE, MADV_WILLNEED), 0);
    }
}

TEST(shm_remap_pr_set_mm_and_unlisted_ioctls_are_refused)
{
    const int segment = shmget(IPC_PRIVATE, PAGE, 0600);
    char *page = mmap(NULL, PAGE, PROT_READ, ANONYMOUS, -1, 0);
    const unsigned long block_size = 2; /* FIGETBSZ */
    unsigned size;

    assert_ptr_equal(shmat(segment, page, SHM_REMAP), page);
    require(shmctl(segment, IPC_RMID, NULL) == 0);
    assert_int_equal(prctl(PR_SET_MM, PR_SET_MM_MAP_SIZE, &size, 0, 0), 0);
    assert_int_equal(ioctl(STDOUT_FILENO, block_size, &size), 0);
    make(PRIVCALL_REGION_SECRET);
    assert_errno(EINVAL, (long)shmat(segment, page, SHM_REMAP));
    assert_errno(EINVAL, prctl(PR_SET_MM, PR_SET_MM_MAP_SIZE, &size, 0, 0));
    assert_errno(ENOTTY, ioctl(STDOUT_FILENO, block_size, &size));
}

static volatile uint32_t *victim;

/* As a bug would, in the list that the thread already has. */
static void *aim_robust_list(void *enters_machine)
{
    static struct robust_list entry;
    struct robust_list_head *head;
    size_t size;

    if (enters_machine != NULL)
        victim = (uint32_t *)(shared = make(PRIVCALL_REGION_SECRET)).data;
    privcall_region_enter(shared.region);
    *victim = gettid();
    privcall_region_leave(shared.region);
    require(syscall(SYS_get_robust_list, 0, &head, &size) == 0);
    entry.next = &head->list;
    *head = (struct robust_list_head){{&entry}, (char *)victim - (char *)&entry, NULL};
    return NULL;
}

static bool dying_thread_changes_victim(bool enters_machine)
{
    run_in_thread(aim_robust_list, (void *)enters_machine);
    privcall_region_enter(shared.region);
    const bool is_changed = *victim == FUTEX_OWNER_DIED;
    privcall_region_leave(shared.region);
    return is_changed;
}

TEST(a_dying_threads_robust_list_does_not_reach_a_region)
{
    static uint32_t ordinary;

    assert_false(dying_thread_changes_victim(true));
    assert_false(dying_thread_changes_victim(false));
    victim = &ordinary;
    assert_true(dying_thread_changes_victim(false));
}
