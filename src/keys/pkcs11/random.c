/* Gives the kernel's random bytes. Programs ask for some to see whether a session is alive. */
#include "keys/pkcs11/lock.h"
#include "keys/pkcs11/sessions.h"

#include <errno.h>
#include <sys/random.h>

#define RANDOM_MAX (16U << 20)

CK_RV C_GenerateRandom(CK_SESSION_HANDLE session, CK_BYTE *bytes, CK_ULONG size)
{
    CK_RV result = pc_session_enter(session, &(struct pc_token_session *){NULL});

    if (result != CKR_OK)
        return result;
    (void)pc_module_leave(CKR_OK);
    if ((bytes == NULL && size != 0) || size > RANDOM_MAX)
        return CKR_ARGUMENTS_BAD;
    for (size_t done = 0; done < size;) {
        ssize_t count = getrandom(bytes + done, size - done, 0);

        if (count < 0 && errno != EINTR)
            return CKR_DEVICE_ERROR;
        done += count > 0 ? (size_t)count : 0;
    }
    return CKR_OK;
}
