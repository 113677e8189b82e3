/*
 * What the key service and its clients exchange over a Unix stream socket: one request, then one
 * reply. Each is a header and then the bytes that it counts. The service speaks first, with a
 * greeting in the form of a reply, so that no link can make a program write to some other socket.
 * A busy connection also gets a mailbox, through which the same messages can go.
 *
 * A server keeps its old client while the service is upgraded. So a change to these layouts, to
 * those of protocol.h or mailbox.h, or to what a sealed key holds needs a new version. A new reason
 * does not.
 */
#pragma once

#include "keys/mailbox.h"
#include "keys/protocol.h"

#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#define PC_SERVICE_GREETING "privcall key service"
#define PC_SERVICE_VERSION  0x706b0001U /* the upper half never changes */

#define PC_ADDRESS_SIZE        108 /* of a socket's path, with its NUL */
#define PC_LINK_ID_SIZE        16
#define PC_LINK_TOKEN_SIZE     32
#define PC_PASSPHRASE_MAX      1024 /* as much as OpenSSL gives a program's callback */
#define PC_CAPABILITY_TAG_SIZE 32
#define PC_CAPABILITY_MAX      (PC_CAPABILITY_TAG_SIZE + PC_LINK_ID_SIZE + PC_SEALED_MAX)
#define PC_REPLY_MAX           PC_RESULT_MAX
#define PC_JOB_MAX             (16U << 20) /* an input and its label together */

struct pc_service_address {
    uint32_t user;
    char path[PC_ADDRESS_SIZE];
};

/* The id names a link in the registry. The token is a secret that proves that one has the link. */
struct pc_link_proof {
    uint8_t id[PC_LINK_ID_SIZE];
    uint8_t token[PC_LINK_TOKEN_SIZE];
};

enum pc_service_verb {
    /* The credential is a pc_link_proof. The reply is a pc_key_report, and then a capability. */
    PC_VERB_LOAD,
    PC_VERB_LOAD_WITH_PASSPHRASE, /* which is the input */
    /* The credential is a capability. The reply is the result. */
    PC_VERB_USE,
    /* As PC_VERB_LOAD, with an empty report. The action is an enum privcall_secret_kind. */
    PC_VERB_LOAD_SECRET,
};

struct pc_service_request {
    uint32_t version;
    uint32_t verb;   /* enum pc_service_verb */
    uint32_t action; /* enum pc_key_action */
    struct pc_scheme scheme;
    int32_t cpu;   /* that the client runs on, or -1 */
    uint32_t room; /* for the result */
    uint32_t credential_size;
    uint32_t input_size;
    uint32_t label_size;
};

/* After any reason but PC_KEY_OK, the bytes are the failure's detail. */
struct pc_service_reply {
    uint32_t reason;
    uint32_t size;
};

/* The control message with which a reply brings a mailbox. */
union pc_one_descriptor {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

_Static_assert(sizeof(struct pc_service_request) == 60 && sizeof(struct pc_key_report) == 4896 &&
                   PC_SEALED_MAX == 10240 && sizeof(struct pc_mailbox) == 4096 &&
                   PC_KEY_SERVICE_REFUSED == 46,
               "this needs a new PC_SERVICE_VERSION");
_Static_assert(sizeof(struct pc_key_report) + PC_CAPABILITY_MAX <= PC_REPLY_MAX, "a load fits");

/*
 * The service has two names that are spelled alike. A chroot loses the path, and a network
 * namespace loses the abstract name.
 */
static inline socklen_t pc_socket_name(const char path[PC_ADDRESS_SIZE], bool is_abstract,
                                       struct sockaddr_un *name)
{
    size_t size = strnlen(path, PC_ADDRESS_SIZE - 1);

    *name = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(name->sun_path + is_abstract, path, size);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + size + 1);
}
