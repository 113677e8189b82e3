/* The token's objects, each a fixed list of attributes. All of this needs the module's lock. */
#pragma once

#include "keys/client/key.h"
#include "keys/pkcs11/standard.h"

#define PC_ATTRIBUTES_MAX 40
#define PC_TEMPLATE_MAX   1024 /* attributes in one call */

/* What a private key's object stands for. It lasts until C_Finalize. */
struct pc_token_key {
    struct pc_key *key;
    const char *path;   /* of its NAME.pem */
    size_t result_size; /* of a signature, or of an RSA block */
};

struct pc_token_object {
    CK_OBJECT_HANDLE handle;
    CK_SESSION_HANDLE session;      /* that a derived secret ends with, or 0 */
    const struct pc_token_key *key; /* NULL unless it is a private key */
    const void *source;             /* what pc_objects_hide() knows it by */
    bool is_hidden;
    bool lacks_memory;
    size_t count;
    CK_ATTRIBUTE attributes[PC_ATTRIBUTES_MAX];
};

/*
 * To make an object, start one, set its attributes, and add it. Each step takes NULL, and only
 * the last one tells of a lack of memory. Setting an attribute again replaces it.
 */
struct pc_token_object *pc_object_start(CK_OBJECT_CLASS class, const char *name);
void pc_object_set(struct pc_token_object *object, CK_ATTRIBUTE_TYPE type, struct pc_span value);
void pc_object_set_flag(struct pc_token_object *object, CK_ATTRIBUTE_TYPE type, bool flag);
void pc_object_set_number(struct pc_token_object *object, CK_ATTRIBUTE_TYPE type, CK_ULONG number);
/* Takes the object over, and gives its handle or CK_INVALID_HANDLE. */
CK_OBJECT_HANDLE pc_object_add(struct pc_token_object *object);

/* Both give NULL if there is none. */
struct pc_token_object *pc_object_find(CK_OBJECT_HANDLE handle);
const CK_ATTRIBUTE *pc_attribute_find(const CK_ATTRIBUTE *list, size_t count,
                                      CK_ATTRIBUTE_TYPE type);

/* Whether each attribute of a caller's template has its value. */
bool pc_template_is_valid(const CK_ATTRIBUTE *template, size_t count);
/* Gives the handles of the objects that match, for the caller to free, or NULL. */
CK_OBJECT_HANDLE *pc_objects_search(const CK_ATTRIBUTE *template, size_t count, size_t *found);
/* As C_GetAttributeValue. */
CK_RV pc_object_read(const struct pc_token_object *object, CK_ATTRIBUTE *template, size_t count);

/* No search finds these objects any more, but their handles go on working. */
void pc_objects_hide(const void *source);
void pc_object_destroy(struct pc_token_object *object);
/* Those of one session, or with 0 those of the token. */
void pc_objects_destroy(CK_SESSION_HANDLE session);
