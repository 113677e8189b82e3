#include "keys/sessions/provider/provider.h"

#include "keys/sessions/provider/program.h"

#include <errno.h>
#include <stdio.h>

#define PREFIX "privcall session keys: "

int pc_sessions_raise(const char *cause)
{
    pc_program.ERR_new();
    pc_program.ERR_set_error(ERR_LIB_PROV, ERR_R_OPERATION_FAIL, PREFIX "%s", cause);
    return 0;
}

void pc_sessions_explain(const char *cause)
{
    fprintf(stderr, "%s: " PREFIX "%s\n", program_invocation_short_name, cause);
}
