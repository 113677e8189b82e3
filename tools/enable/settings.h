/* What the text of an openssl.cnf means, as libcrypto itself finds it. */
#pragma once

#include <openssl/conf.h>
#include <stdbool.h>

/* The name under which the provider is loaded for the whole machine. */
#define PC_MACHINE_PROVIDER "privcall-service"

/* What a program would get. */
enum pc_trial {
    PC_TRIAL_STARTS = 1,
    PC_TRIAL_HAS_DEFAULT = 2,
    PC_TRIAL_HAS_PRIVCALL = 4, /* as PC_MACHINE_PROVIDER */
};

/* Gives NULL if the text is wrong, and then the line's number. */
CONF *pc_settings_parse(const char *text, long *line);

/*
 * In a child process, loads the section that `pointer`, such as openssl_conf, names. Unless it is
 * NULL, it then loads `provider` as a program may. Gives 0 if either fails, and prints
 * OpenSSL's errors for the first.
 */
unsigned pc_settings_try(const CONF *settings, const char *pointer, const char *provider);

/* Names a section whose lines in `after` do not start with those in `before`, or gives NULL. */
const char *pc_settings_find_changed(const CONF *before, const CONF *after);
