/* Reads objects, archives and programs with libelf. */
#include "build/elf_file.h"

#include "common/commands.h"
#include "common/memory.h"

#include <privcall/vault.h>

#include <err.h>
#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <unistd.h>

static Elf *open_elf(struct pc_contents file)
{
    elf_version(EV_CURRENT);

    Elf *elf = elf_memory(file.data, file.size);
    if (!elf || elf_kind(elf) != ELF_K_ELF)
        errx(PC_EXIT_FAILED,
             "the compiler did not write an ELF file; check CC and the flags after --");
    return elf;
}

/* The first with that name after `section`, which may be NULL. */
static Elf_Scn *find_section(Elf *elf, Elf_Scn *section, const char *wanted)
{
    size_t names;
    GElf_Shdr header;

    if (elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    while ((section = elf_nextscn(elf, section))) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;

        if (name && strcmp(name, wanted) == 0)
            return section;
    }
    return NULL;
}

struct pc_contents pc_routine_records(struct pc_contents object)
{
    Elf *elf = open_elf(object);
    struct pc_contents records = {0};

    /* With AddressSanitizer, a newer clang gives each record a section of its own. */
    for (Elf_Scn *each = NULL; (each = find_section(elf, each, PRIVCALL_RECORD_SECTION));) {
        const Elf_Data *data = elf_getdata(each, NULL);

        if (!data || !data->d_buf)
            continue;
        records.data = pc_resize(records.data, records.size + data->d_size + 1, 1);
        memcpy(records.data + records.size, data->d_buf, data->d_size);
        records.size += data->d_size;
        records.data[records.size] = '\0';
    }
    elf_end(elf);
    return records;
}

/* A file that libelf cannot read is the linker's to judge. */
bool pc_defines_routines(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool found = false;

    if (fd < 0)
        return false;
    elf_version(EV_CURRENT);

    Elf *file = elf_begin(fd, ELF_C_READ, NULL);
    /* For a plain object, this loop runs once. */
    for (Elf_Cmd next = ELF_C_READ; file && !found && next != ELF_C_NULL;) {
        Elf *member = elf_begin(fd, next, file);

        found = member && find_section(member, NULL, PRIVCALL_RECORD_SECTION);
        next = elf_next(member);
        elf_end(member);
    }
    elf_end(file);
    close(fd);
    return found;
}

/* Gives the place of the first dynamic entry with `tag` in the file, or 0. */
static size_t find_dynamic_entry(Elf *elf, GElf_Sxword tag, GElf_Dyn *entry)
{
    Elf_Scn *section = find_section(elf, NULL, ".dynamic");
    Elf_Data *dynamic = elf_getdata(section, NULL);
    GElf_Shdr header;

    for (int i = 0; gelf_getshdr(section, &header) && gelf_getdyn(dynamic, i, entry); i++)
        if (entry->d_tag == tag)
            return header.sh_offset + i * header.sh_entsize;
    return 0;
}

/* The numbers of the two CPUs do not overlap. aarch64 has its two models in one range. */
static bool is_static_tls_relocation(GElf_Xword type)
{
    return type == R_X86_64_TPOFF64 || (type >= R_AARCH64_TLSIE_MOVW_GOTTPREL_G1 &&
                                        type <= R_AARCH64_TLSLE_LDST64_TPREL_LO12_NC);
}

bool pc_needs_static_tls(struct pc_contents library)
{
    Elf *elf = open_elf(library);
    bool needs = false;

    for (Elf_Scn *section = NULL; !needs && (section = elf_nextscn(elf, section));) {
        Elf_Data *data = elf_getdata(section, NULL);
        GElf_Rela entry;

        /* gelf_getrela() fails for any other kind of section. */
        for (int i = 0; !needs && gelf_getrela(data, i, &entry); i++)
            needs = is_static_tls_relocation(GELF_R_TYPE(entry.r_info));
    }
    elf_end(elf);
    return needs;
}

void pc_make_pie_loadable(struct pc_contents program)
{
    Elf *elf = open_elf(program);
    GElf_Dyn flags; /* A debug build has 64 bits, so this is the file's own form. */
    size_t place = find_dynamic_entry(elf, DT_FLAGS_1, &flags);

    elf_end(elf);
    if (place == 0)
        return;
    flags.d_un.d_val &= ~(GElf_Xword)DF_1_PIE;
    memcpy(program.data + place, &flags, sizeof flags);
}

static bool has_interpreter(Elf *elf)
{
    GElf_Phdr segment;

    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_INTERP)
            return true;
    return false;
}

const char *pc_why_not_a_vault(struct pc_contents program, unsigned machine)
{
    Elf *elf = open_elf(program);
    const char *reason = NULL;
    GElf_Ehdr header;

    if (!gelf_getehdr(elf, &header) || header.e_machine != machine)
        reason = "it was built for another machine; check CC and the flags after --";
    else if (find_dynamic_entry(elf, DT_NEEDED, &(GElf_Dyn){0}) || has_interpreter(elf))
        reason = "it needs a shared library or a loader, and a vault must be static; link only "
                 "static libraries (.a)";
    else if (header.e_type != ET_DYN)
        reason = "it is not position-independent; leave out flags such as -no-pie";
    elf_end(elf);
    return reason;
}
