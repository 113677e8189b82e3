#include "keys/sessions/provider/overlay.h"

#include "keys/sessions/provider/program.h"

#include <pthread.h>
#include <string.h>

static int find_default(OSSL_PROVIDER *candidate, void *found)
{
    if (strcmp(pc_program.OSSL_PROVIDER_get0_name(candidate), "default") == 0)
        *(OSSL_PROVIDER **)found = candidate;
    return 1;
}

const OSSL_ALGORITHM *pc_overlay_find_beneath(struct pc_sessions *provider, int operation,
                                              const char *name)
{
    OSSL_PROVIDER *other = NULL;

    if (!pc_program.OSSL_PROVIDER_do_all(provider->library, find_default, &other) || other == NULL)
        return NULL;
    provider->default_context = pc_program.OSSL_PROVIDER_get0_provider_ctx(other);
    return pc_find_algorithm(pc_program.OSSL_PROVIDER_query_operation(other, operation, &(int){0}),
                             name);
}

static void lay_over(struct pc_overlay *overlay, const OSSL_ALGORITHM *beneath,
                     OSSL_ALGORITHM *list)
{
    size_t count = 0;

    overlay->beneath = beneath->implementation;
    for (const OSSL_DISPATCH *own = overlay->own; own->function_id != 0; own++) {
        const OSSL_DISPATCH *chosen =
            own->function != NULL ? own : pc_find_function(overlay->beneath, own->function_id);

        if (chosen->function != NULL && count < PC_OVERLAY_MAX_FUNCTIONS)
            overlay->functions[count++] = *chosen;
    }
    while (list->algorithm_names != NULL)
        list++;
    *list = (OSSL_ALGORITHM){beneath->algorithm_names, PC_SESSIONS_PROPERTIES, overlay->functions,
                             beneath->algorithm_description};
}

const OSSL_ALGORITHM *pc_overlay_list(struct pc_sessions *provider, int operation,
                                      struct pc_overlay *overlays, size_t count,
                                      OSSL_ALGORITHM *algorithms)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

    for (struct pc_overlay *overlay = overlays; overlay < overlays + count; overlay++) {
        const OSSL_ALGORITHM *beneath = pc_overlay_find_beneath(provider, operation, overlay->name);

        if (beneath == NULL)
            return NULL;
        /* The default provider has the same tables in every library context. */
        pthread_mutex_lock(&mutex);
        if (overlay->beneath == NULL)
            lay_over(overlay, beneath, algorithms);
        pthread_mutex_unlock(&mutex);
    }
    return algorithms;
}
