/*
 * The registry is a folder with one file for each link, named by the link's id. Its owner is the
 * service's user. The service keeps no copy, so a change takes effect with the next request.
 */
#pragma once

#include "keys/client/failure.h"
#include "keys/service/entry.h"

#define PC_MACHINE_REGISTRY "/etc/privcall/registry"
#define PC_MACHINE_SOCKET   "/run/privcall/socket"
/* This is not beside the socket, whose folder may be shared with a container. */
#define PC_MACHINE_STATE "/run/privcall-state"

#define PC_ID_TEXT_SIZE (2 * PC_LINK_ID_SIZE + 1)
#define PC_ID_PATH_SIZE (PC_ADDRESS_SIZE + PC_ID_TEXT_SIZE)

struct pc_registry {
    bool is_the_machines;
    char folder[PC_ADDRESS_SIZE];
    char state[PC_ADDRESS_SIZE]; /* the folder that the service writes to */
    struct pc_service_address address;
};

/*
 * `folder` is NULL for the machine's registry, which need not exist. This ends the command unless
 * the registry is the calling user's alone.
 */
void pc_registry_open(struct pc_registry *registry, const char *folder, bool may_create);

/* Makes a folder that others may enter whatever the umask, unless it exists. Or ends the command.
 */
void pc_make_public_folder(const char *path);

void pc_id_format(const uint8_t id[PC_LINK_ID_SIZE], char text[PC_ID_TEXT_SIZE]);
bool pc_id_parse(const char *text, uint8_t id[PC_LINK_ID_SIZE]);
/* The path of a link's file in `folder`, which is one of the registry's two. */
const char *pc_id_path(const char *folder, const uint8_t id[PC_LINK_ID_SIZE],
                       char path[PC_ID_PATH_SIZE]);

/* The reason is PC_KEY_LINK_UNKNOWN if there is no such entry. */
int pc_registry_read(const struct pc_registry *registry, const uint8_t id[PC_LINK_ID_SIZE],
                     struct pc_entry *entry, struct pc_failure *failure);
