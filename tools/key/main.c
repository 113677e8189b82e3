/* `privcall key`: reads the command line, and runs the subcommand. */
#include "base/macros.h"
#include "common/options.h"
#include "key/commands.h"

#include <err.h>
#include <errno.h>
#include <openssl/crypto.h>
#include <string.h>

#define SYNOPSIS                                                                                   \
    "usage: privcall key link KEY -o LINK [--passphrase-file FILE]\n"                              \
    "                         [--service [--user USER]... [--registry DIR]]\n"                     \
    "       privcall key generate -o KEY [--type TYPE]\n"                                          \
    "       privcall key list [--registry DIR]\n"                                                  \
    "       privcall key show LINK\n"                                                              \
    "       privcall key revoke LINK [--registry DIR]"

static const char usage[] =
    SYNOPSIS "\n"
             "\n"
             "A link is a PEM file that a program names in place of its private key,\n"
             "or of its file of keys for HMAC, Fernet or AES-GCM.\n"
             "\n"
             "Commands:\n"
             "  link      Checks KEY in a vault and writes LINK. With --service, the key\n"
             "            service reads the key, so the program needs no right to KEY.\n"
             "            Without it, LINK holds KEY's path, and the program is started with\n"
             "            `privcall run`.\n"
             "  generate  Has a vault make a private key, and write it to KEY alone, as\n"
             "            PKCS#8 with mode 0600. KEY may also be given without -o.\n"
             "  list      Prints each service link, with its users and its count of\n"
             "            signatures.\n"
             "  show      Prints where LINK points.\n"
             "  revoke    Ends a service link at once, even in a running program. LINK may\n"
             "            also be an id that `list` prints.\n"
             "\n"
             "Options:\n"
             "  -o FILE                 Where to write. Only a link file is ever overwritten,\n"
             "                          and only by `link`.\n"
             "  --type TYPE             p-256 (the default), p-384, p-521, rsa-2048, rsa-3072\n"
             "                          (or rsa), rsa-4096, ed25519, ed448, x25519, x448 or\n"
             "                          sm2. With OpenSSL 3.5, also ml-dsa-44, ml-dsa-65,\n"
             "                          ml-dsa-87, ml-kem-512, ml-kem-768, ml-kem-1024 or any\n"
             "                          SLH-DSA, such as slh-dsa-sha2-128s.\n"
             "  --passphrase-file FILE  Its first line is the key's passphrase, of at most\n"
             "                          1023 bytes. The default is to ask on the terminal.\n"
             "  --service               Make a service link, which root may load.\n"
             "  --user USER             This user may load it too. At most 64 can be named.\n"
             "  --registry DIR          The registry of `privcall serve --registry DIR`, in\n"
             "                          place of the machine's. Its owner takes root's place.\n"
             "  -h, --help              Print this help.\n"
             "\n"
             "Exit status:\n"
             "  0  Success.\n"
             "  1  The key, the link or the registry cannot be used.\n"
             "  2  The command line is wrong.\n"
             "\n"
             "Example:\n"
             "  privcall key link /etc/nginx/site.key -o /etc/nginx/site.link --service\n"
             "  privcall key list\n";

static const struct subcommand {
    const char *name;
    int (*run)(const struct pc_key_arguments *arguments);
    size_t operand_count;
    const char *options;
} subcommands[] = {
    {"link", pc_key_command_link, 1, "-o --passphrase-file --service --user --registry"},
    {"generate", pc_key_command_generate, 1, "-o --type"},
    {"list", pc_key_command_list, 0, "--registry"},
    {"show", pc_key_command_show, 1, ""},
    {"revoke", pc_key_command_revoke, 1, "--registry"},
};

static struct pc_key_arguments arguments;

static void add_user(const char *user)
{
    if (!pc_list_has(&arguments.users, user))
        pc_list_add(&arguments.users, user);
}

static bool is_given(const struct pc_option *option)
{
    if (option->take != NULL)
        return arguments.users.count != 0;
    return option->flag != NULL ? *option->flag : *option->value != NULL;
}

static void check_options(const struct subcommand *subcommand, const struct pc_option *option)
{
    for (; option->name != NULL; option++)
        if (is_given(option) && !pc_is_among(option->name, subcommand->options))
            pc_stop_usage("`%s` takes no %s", subcommand->name, option->name);
    if (subcommand->run != pc_key_command_link)
        return;
    if (arguments.output == NULL || arguments.output[0] == '\0')
        errx(PC_EXIT_USAGE, SYNOPSIS);
    if (!arguments.is_service && (arguments.users.count != 0 || arguments.registry != NULL))
        pc_stop_usage("--user and --registry need --service");
}

int main(int argc, char **argv)
{
    const struct subcommand *subcommand = NULL;
    struct pc_list words = {0};
    const struct pc_command_line line = {
        .help = usage,
        .options = {{"-o", .value = &arguments.output},
                    {"--type", .value = &arguments.type},
                    {"--passphrase-file", .value = &arguments.passphrase_file},
                    {"--service", .flag = &arguments.is_service},
                    {"--user", .take = add_user},
                    {"--registry", .value = &arguments.registry}},
        .operands = &words,
    };

    program_invocation_short_name = "privcall key";
    pc_read_command_line(&line, argc, argv);
    for (size_t i = 0; words.count != 0 && i < PC_COUNT(subcommands); i++)
        if (strcmp(words.items[0], subcommands[i].name) == 0)
            subcommand = &subcommands[i];
    if (subcommand != NULL && subcommand->run == pc_key_command_generate &&
        arguments.output != NULL)
        pc_list_add(&words, arguments.output);
    if (subcommand == NULL || words.count != 1 + subcommand->operand_count ||
        words.items[words.count - 1][0] == '\0')
        errx(PC_EXIT_USAGE, SYNOPSIS);
    check_options(subcommand, line.options);
    arguments.operand = words.items[1];
    OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL);
    int status = subcommand->run(&arguments);
    pc_flush_output("output", PC_EXIT_FAILED);
    return status;
}
