/*
 * Describes the module and its one slot. The slot is empty unless the folder has a file: GnuTLS
 * takes the first token for a URI that names none, and ours must not stand before a smart card.
 */
#include "keys/pkcs11/folder.h"
#include "keys/pkcs11/lock.h"
#include "keys/pkcs11/sessions.h"
#include "keys/pkcs11/table.h"

#include <string.h>

#define NAME "privcall"

#define SET_TEXT(field, text) memcpy(memset(field, ' ', sizeof(field)), text, strlen(text))

CK_RV C_GetInfo(CK_INFO *info)
{
    CK_RV result = pc_module_enter();

    if (result != CKR_OK)
        return result;
    if (info == NULL)
        return pc_module_leave(CKR_ARGUMENTS_BAD);
    *info = (CK_INFO){.cryptokiVersion = PC_CRYPTOKI_VERSION,
                      .libraryVersion = {PC_VERSION_MAJOR, PC_VERSION_MINOR}};
    SET_TEXT(info->manufacturerID, NAME);
    SET_TEXT(info->libraryDescription, "Linked keys");
    return pc_module_leave(CKR_OK);
}

/* Tells the program the size of a list. After CKR_OK, fill `list` in unless it is NULL. */
static CK_RV offer_list(const CK_ULONG *list, CK_ULONG *count, CK_ULONG needed)
{
    bool fits = list == NULL || *count >= needed;

    *count = needed;
    return fits ? CKR_OK : CKR_BUFFER_TOO_SMALL;
}

CK_RV C_GetSlotList(CK_BBOOL needs_token, CK_SLOT_ID *slots, CK_ULONG *count)
{
    CK_RV result = pc_module_enter();

    if (result != CKR_OK)
        return result;
    if (count == NULL)
        return pc_module_leave(CKR_ARGUMENTS_BAD);
    result = offer_list(slots, count, !needs_token || pc_folder_has_files());
    if (result == CKR_OK && slots != NULL && *count != 0)
        slots[0] = PC_SLOT;
    return pc_module_leave(result);
}

/* Takes the module's lock only if it gives CKR_OK. */
static CK_RV enter_slot(CK_SLOT_ID slot, const void *output)
{
    CK_RV result = pc_module_enter();

    if (result != CKR_OK)
        return result;
    if (slot != PC_SLOT)
        return pc_module_leave(CKR_SLOT_ID_INVALID);
    return output != NULL ? CKR_OK : pc_module_leave(CKR_ARGUMENTS_BAD);
}

CK_RV C_GetSlotInfo(CK_SLOT_ID slot, CK_SLOT_INFO *info)
{
    CK_RV result = enter_slot(slot, info);

    if (result != CKR_OK)
        return result;
    /* Only a removable token may be absent. */
    *info = (CK_SLOT_INFO){
        .flags = pc_folder_has_files() ? CKF_TOKEN_PRESENT : CKF_REMOVABLE_DEVICE,
        .firmwareVersion = {PC_VERSION_MAJOR, PC_VERSION_MINOR},
    };
    SET_TEXT(info->slotDescription, NAME);
    SET_TEXT(info->manufacturerID, NAME);
    return pc_module_leave(CKR_OK);
}

CK_RV C_GetTokenInfo(CK_SLOT_ID slot, CK_TOKEN_INFO *info)
{
    CK_RV result = enter_slot(slot, info);

    if (result != CKR_OK)
        return result;
    if (!pc_folder_has_files())
        return pc_module_leave(CKR_TOKEN_NOT_PRESENT);
    *info = (CK_TOKEN_INFO){
        .flags = CKF_TOKEN_INITIALIZED | CKF_WRITE_PROTECTED | CKF_RNG,
        .ulMaxSessionCount = PC_TABLE_MAX,
        .ulMaxRwSessionCount = PC_TABLE_MAX,
        .ulMaxPinLen = 255,
        .ulTotalPublicMemory = CK_UNAVAILABLE_INFORMATION,
        .ulFreePublicMemory = CK_UNAVAILABLE_INFORMATION,
        .ulTotalPrivateMemory = CK_UNAVAILABLE_INFORMATION,
        .ulFreePrivateMemory = CK_UNAVAILABLE_INFORMATION,
        .firmwareVersion = {PC_VERSION_MAJOR, PC_VERSION_MINOR},
    };
    pc_sessions_count(&info->ulSessionCount, &info->ulRwSessionCount);
    SET_TEXT(info->label, NAME);
    SET_TEXT(info->manufacturerID, NAME);
    SET_TEXT(info->model, "vault");
    SET_TEXT(info->serialNumber, "1");
    SET_TEXT(info->utcTime, "");
    return pc_module_leave(CKR_OK);
}

CK_RV C_GetMechanismList(CK_SLOT_ID slot, CK_MECHANISM_TYPE *types, CK_ULONG *count)
{
    CK_RV result = enter_slot(slot, count);

    if (result != CKR_OK)
        return result;
    result = offer_list(types, count, PC_MECHANISM_COUNT);
    for (size_t i = 0; result == CKR_OK && types != NULL && i < PC_MECHANISM_COUNT; i++)
        types[i] = pc_mechanisms[i].type;
    return pc_module_leave(result);
}

CK_RV C_GetMechanismInfo(CK_SLOT_ID slot, CK_MECHANISM_TYPE type, CK_MECHANISM_INFO *info)
{
    const struct pc_mechanism *mechanism = pc_mechanism_find(type);
    CK_RV result = enter_slot(slot, info);

    if (result != CKR_OK)
        return result;
    if (mechanism == NULL)
        return pc_module_leave(CKR_MECHANISM_INVALID);
    if (mechanism->flags == CKF_DIGEST)
        *info = (CK_MECHANISM_INFO){0, 0, CKF_DIGEST};
    else if (pc_mechanism_takes(mechanism, PC_KEY_RSA))
        *info = (CK_MECHANISM_INFO){PC_RSA_MIN_BITS, PC_RSA_MAX_BITS, mechanism->flags};
    else if (type == CKM_EDDSA)
        *info = (CK_MECHANISM_INFO){255, 448, mechanism->flags};
    else
        *info = (CK_MECHANISM_INFO){type == CKM_ECDH1_DERIVE ? 255 : 256, 521, mechanism->flags};
    return pc_module_leave(CKR_OK);
}
