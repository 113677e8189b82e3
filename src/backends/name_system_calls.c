/* Runs at build time: writes the names of each flavour's system calls as a C file. */
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>

#define NUMBERS 512

static void write_names(FILE *out, const char *cpu_macro, uint32_t cpu)
{
    (void)fprintf(out, "#ifdef %s\n", cpu_macro);
    for (int number = 0; number < NUMBERS; number++) {
        char *name = seccomp_syscall_resolve_num_arch(cpu, number);
        (void)fprintf(out, "\"%s\\0\"\n", name != NULL ? name : "");
        free(name);
    }
    (void)fputs("#endif\n", out);
}

int main(int argc, char **argv)
{
    FILE *out = argc == 2 ? fopen(argv[1], "w") : NULL;

    if (out == NULL) {
        (void)fputs("cannot write the names of the system calls\n", stderr);
        return 1;
    }
    (void)fputs("#include \"backends/refusals.h\"\nconst char pc_system_call_names[] =\n", out);
    write_names(out, "__x86_64__", SCMP_ARCH_X86_64);
    write_names(out, "__i386__", SCMP_ARCH_X86);
    write_names(out, "__aarch64__", SCMP_ARCH_AARCH64);
    (void)fprintf(out, ";\nconst long pc_system_call_count = %d;\n", NUMBERS);
    int failed = ferror(out);
    return fclose(out) != 0 || failed;
}
