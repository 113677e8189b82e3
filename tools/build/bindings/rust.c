/* Rust's package: a crate with no dependencies, and the object in a static library. */
#include "build/bindings/methods.h"
#include "build/compiler.h"
#include "build/scratch.h"
#include "common/options.h"

#include <err.h>
#include <string.h>

static const char library[] = {
#include "rust/lib.rs.inc"
};
static const char build_script[] = {
#include "rust/build.rs.inc"
};
static const char manifest[] = {
#include "rust/Cargo.toml.inc"
};

static const char keywords[] =
    "abstract as async await become box break const continue crate do dyn else enum extern false "
    "final fn for gen if impl in let loop macro match mod move mut override priv pub ref return "
    "self static struct super trait true try type typeof unsafe unsized use virtual where while "
    "yield";

/* A parameter as the method takes it, as the stub takes it, and as the one passes it on. */
struct spelling {
    const char *type;
    const char *c_parameters;
    const char *arguments;
};

static struct spelling spelling_of(const struct pc_parameter *parameter)
{
    const char *name = parameter->name;

    switch (parameter->passing) {
    case PC_PASS_BOOL:
        return (struct spelling){"bool", "_: bool", name};
    case PC_PASS_BYTES:
        return (struct spelling){"&[u8]", "_: *const u8, _: usize",
                                 pc_format("%1$s.as_ptr(), %1$s.len()", name)};
    case PC_PASS_ROOM:
        return (struct spelling){
            "usize", "_: *mut u8, _: *mut usize",
            pc_format("call.outputs[%1$u].as_mut_ptr(), ptr::addr_of_mut!(call.lengths[%1$u])",
                      parameter->index)};
    case PC_PASS_FILE:
        return (struct spelling){"impl std::os::unix::io::AsFd",
                                 "_: std::os::unix::io::BorrowedFd<'_>",
                                 pc_format("%s.as_fd()", name)};
    default: {
        const char *type =
            pc_format("%c%u", parameter->passing == PC_PASS_SIGNED ? 'i' : 'u', parameter->bits);

        return (struct spelling){type, pc_format("_: %s", type), name};
    }
    }
}

static void print_method(FILE *out, const struct pc_method *method)
{
    struct pc_list rooms = pc_parameter_names(method, PC_PASS_ROOM);
    struct pc_list outputs = pc_output_names(method);
    const char *parameters = "", *c_parameters = "", *arguments = "", *type = "i64";
    const char *names = pc_with_commas(&outputs);

    for (unsigned i = 0; i < method->count; i++) {
        struct spelling spelling = spelling_of(&method->parameters[i]);

        parameters = pc_format("%s, %s: %s", parameters, method->parameters[i].name, spelling.type);
        c_parameters = pc_format("%s, %s", c_parameters, spelling.c_parameters);
        arguments = pc_format("%s, %s", arguments, spelling.arguments);
    }
    for (size_t i = 0; i < outputs.count; i++)
        type = pc_format("%s, Vec<u8>", type);
    fprintf(out,
            "\n    /// Calls %s\n"
            "    pub fn %s(&self%s) -> Result<%s, Error> {\n",
            method->summary, method->name, parameters, *names ? pc_format("(%s)", type) : type);
    fprintf(out,
            "        extern \"C\" {\n"
            "            #[link_name = \"%1$s\"]\n"
            "            fn stub(_: *mut c_void, _: &mut i64%2$s) -> c_int;\n"
            "        }\n"
            "        let mut call = Call::new(\"%1$s\", [%3$s])?;\n"
            "        let code = unsafe { stub(self.0, &mut call.result%4$s) };\n",
            method->stub, c_parameters, pc_with_commas(&rooms), arguments);
    fprintf(out, "        call.finish(code).map(|(result, [%s])| %s)\n    }\n", names,
            *names ? pc_format("(result, %s)", names) : "result");
}

static const char *archive(const char *object)
{
    const char *path = pc_scratch_path("libprivcall_vault.a");
    struct pc_list program = pc_command_from("AR", "ar");
    struct pc_list command = {0};
    const char *log;

    /* Through env, a missing ar is a failure like any other. D leaves out the time and owner. */
    pc_list_add(&command, "/usr/bin/env");
    pc_list_add_all(&command, &program);
    pc_list_add_each(&command, "rcsD", path, object, NULL);
    if (!pc_run(&command, &log)) {
        fputs(log, stderr);
        errx(PC_EXIT_FAILED, "cannot make the library for Rust; install binutils, or set AR");
    }
    return path;
}

static void check(const struct pc_build_options *options)
{
    const char *name = options->name;
    bool is_snake_case = !strpbrk(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") && !strstr(name, "__");

    if (!is_snake_case || pc_is_among(name, keywords) ||
        pc_is_among(name, "alloc core proc_macro std test"))
        pc_stop_usage("`%s` cannot name a Rust crate; give --name a name in snake_case that is no "
                      "keyword or standard crate",
                      name);
}

const struct pc_language pc_rust = {
    .name = "rust",
    .title = "Rust",
    .keywords = keywords,
    /* The last three are those of standard traits, which a call would find first. */
    .taken_methods = "backend checkpoint lock open open_with restarts clone into try_into",
    .taken_variables = "call code result stub",
    .templates = {{"lib.rs", library}, {"build.rs", build_script}, {"Cargo.toml", manifest}},
    .print_method = print_method,
    .binary = "libprivcall_vault.a",
    .make_binary = archive,
    .check = check,
};
