#include "keys/sessions/provider/provider.h"

#include "keys/sessions/provider/program.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

int pc_sessions_raise(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    pc_program.ERR_new();
    pc_program.ERR_vset_error(ERR_LIB_PROV, ERR_R_OPERATION_FAIL, format, arguments);
    va_end(arguments);
    return 0;
}

void pc_sessions_explain(const char *cause)
{
    fprintf(stderr, "%s: privcall session keys: %s\n", program_invocation_short_name, cause);
}
