/* Keeps the objects, and reads and matches their attributes. */
#include "keys/pkcs11/objects.h"

#include "keys/pkcs11/table.h"

#include <stdlib.h>
#include <string.h>

static struct pc_table objects;

const CK_ATTRIBUTE *pc_attribute_find(const CK_ATTRIBUTE *list, size_t count,
                                      CK_ATTRIBUTE_TYPE type)
{
    for (size_t i = 0; i < count; i++)
        if (list[i].type == type)
            return &list[i];
    return NULL;
}

/* The value may be a derived secret. */
static void free_value(const CK_ATTRIBUTE *attribute)
{
    explicit_bzero(attribute->pValue, attribute->ulValueLen);
    free(attribute->pValue);
}

void pc_object_set(struct pc_token_object *object, CK_ATTRIBUTE_TYPE type, struct pc_span value)
{
    if (object == NULL)
        return;
    const CK_ATTRIBUTE *old = pc_attribute_find(object->attributes, object->count, type);
    size_t place = old != NULL ? (size_t)(old - object->attributes) : object->count;
    void *copy = place < PC_ATTRIBUTES_MAX ? malloc(value.size + 1) : NULL;

    if (copy == NULL) {
        object->lacks_memory = true;
        return;
    }
    if (value.size != 0)
        memcpy(copy, value.data, value.size);
    if (old != NULL)
        free_value(old);
    else
        object->count++;
    object->attributes[place] = (CK_ATTRIBUTE){type, copy, value.size};
}

void pc_object_set_flag(struct pc_token_object *object, CK_ATTRIBUTE_TYPE type, bool flag)
{
    pc_object_set(object, type, (struct pc_span){&(CK_BBOOL){flag}, sizeof(CK_BBOOL)});
}

void pc_object_set_number(struct pc_token_object *object, CK_ATTRIBUTE_TYPE type, CK_ULONG number)
{
    pc_object_set(object, type, (struct pc_span){&number, sizeof number});
}

/* The name is the ID too, so a search by either needs only one file, and each ID is unique. */
struct pc_token_object *pc_object_start(CK_OBJECT_CLASS class, const char *name)
{
    struct pc_token_object *object = calloc(1, sizeof *object);

    pc_object_set_number(object, CKA_CLASS, class);
    pc_object_set(object, CKA_LABEL, (struct pc_span){name, strlen(name)});
    pc_object_set(object, CKA_ID, (struct pc_span){name, strlen(name)});
    pc_object_set(object, CKA_START_DATE, (struct pc_span){0});
    pc_object_set(object, CKA_END_DATE, (struct pc_span){0});
    pc_object_set_flag(object, CKA_TOKEN, true);
    pc_object_set_flag(object, CKA_PRIVATE, false);
    pc_object_set_flag(object, CKA_MODIFIABLE, false);
    pc_object_set_flag(object, CKA_COPYABLE, false);
    pc_object_set_flag(object, CKA_DESTROYABLE, false);
    return object;
}

static void free_object(struct pc_token_object *object)
{
    for (size_t i = 0; i < object->count; i++)
        free_value(&object->attributes[i]);
    free(object);
}

CK_OBJECT_HANDLE pc_object_add(struct pc_token_object *object)
{
    if (object == NULL)
        return CK_INVALID_HANDLE;
    if (!object->lacks_memory && (object->handle = pc_table_add(&objects, object)) != 0)
        return object->handle;
    free_object(object);
    return CK_INVALID_HANDLE;
}

struct pc_token_object *pc_object_find(CK_OBJECT_HANDLE handle)
{
    return pc_table_find(&objects, handle);
}

bool pc_template_is_valid(const CK_ATTRIBUTE *template, size_t count)
{
    if (count > PC_TEMPLATE_MAX || (template == NULL && count != 0))
        return false;
    for (size_t i = 0; i < count; i++)
        if (template[i].pValue == NULL && template[i].ulValueLen != 0)
            return false;
    return true;
}

static bool matches(const struct pc_token_object *object, const CK_ATTRIBUTE *template,
                    size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const CK_ATTRIBUTE *own =
            pc_attribute_find(object->attributes, object->count, template[i].type);

        if (own == NULL || own->ulValueLen != template[i].ulValueLen ||
            (own->ulValueLen != 0 && memcmp(own->pValue, template[i].pValue, own->ulValueLen) != 0))
            return false;
    }
    return !object->is_hidden;
}

CK_OBJECT_HANDLE *pc_objects_search(const CK_ATTRIBUTE *template, size_t count, size_t *found)
{
    CK_OBJECT_HANDLE *handles = calloc(objects.count + 1, sizeof *handles);

    *found = 0;
    for (size_t i = 0; handles != NULL && i < objects.count; i++)
        if (matches(objects.rows[i].thing, template, count))
            handles[(*found)++] = objects.rows[i].handle;
    return handles;
}

static bool is_in_vault(const struct pc_token_object *object, CK_ATTRIBUTE_TYPE type)
{
    if (object->key == NULL)
        return false;
    if (pc_key_is_rsa(pc_key_describe(object->key->key)->type))
        return type >= CKA_PRIVATE_EXPONENT && type <= CKA_COEFFICIENT;
    return type == CKA_VALUE;
}

static CK_RV read_one(const struct pc_token_object *object, CK_ATTRIBUTE *wanted)
{
    const CK_ATTRIBUTE *own = pc_attribute_find(object->attributes, object->count, wanted->type);
    CK_ULONG room = wanted->ulValueLen;

    wanted->ulValueLen = CK_UNAVAILABLE_INFORMATION;
    if (own == NULL)
        return is_in_vault(object, wanted->type) ? CKR_ATTRIBUTE_SENSITIVE
                                                 : CKR_ATTRIBUTE_TYPE_INVALID;
    if (wanted->pValue != NULL && room < own->ulValueLen)
        return CKR_BUFFER_TOO_SMALL;
    if (wanted->pValue != NULL)
        memcpy(wanted->pValue, own->pValue, own->ulValueLen);
    wanted->ulValueLen = own->ulValueLen;
    return CKR_OK;
}

CK_RV pc_object_read(const struct pc_token_object *object, CK_ATTRIBUTE *template, size_t count)
{
    CK_RV result = CKR_OK;

    for (size_t i = 0; i < count; i++) {
        CK_RV one = read_one(object, &template[i]);

        result = result != CKR_OK ? result : one;
    }
    return result;
}

void pc_objects_hide(const void *source)
{
    for (size_t i = 0; i < objects.count; i++) {
        struct pc_token_object *object = objects.rows[i].thing;

        object->is_hidden |= object->source == source;
    }
}

void pc_object_destroy(struct pc_token_object *object)
{
    pc_table_remove(&objects, object->handle);
    free_object(object);
}

void pc_objects_destroy(CK_SESSION_HANDLE session)
{
    for (size_t i = objects.count; i-- > 0;) {
        struct pc_token_object *object = objects.rows[i].thing;

        if (object->session == session)
            pc_object_destroy(object);
    }
}
