/* What Linux and Lua do with sealed values. It emits 1 for each claim that holds. */
#include <privcall/sealed.h>

void emit(unsigned long number);

#define ONCE(x)     (*(volatile __typeof__(x) *)&(x))
#define FIRST(x)    (*(volatile unsigned long *)(opaque = &(x), opaque))
#define NOT_INLINED __attribute__((noinline))

typedef int function(void);
typedef struct {
    unsigned val;
} id;

static void *volatile opaque;

static int one(void)
{
    return 1;
}

static int two(void)
{
    return 2;
}

struct callback {
    function *call;
};

static const struct choice {
    union {
        long number;
        struct callback callback;
    };
    union {
        function *direct;
        function *both[1][2];
    } value;
} choices[] = {{.number = 77, .value = {one}}, {.callback = {two}}};

NOT_INLINED static void unions(void)
{
    struct choice local = {.callback = {one}}, plain = {.number = 78};

    emit(choices[0].number == 77 && choices[0].value.direct() == 1);
    emit(choices[1].callback.call() == 2 && local.callback.call() == 1 && plain.number == 78);
    ONCE(local.value.direct) = two;
    plain.value = local.value;
    plain.value.both[0][local.callback.call()] = one;
    emit(plain.value.direct() == 2 && plain.value.both[0][1]() == 1);
    emit(FIRST(local) != (unsigned long)one);
}

static struct table {
    long count;
    struct callback entries[];
} table = {2, {{one}, {two}}};

NOT_INLINED static void flexible_arrays(void)
{
    long room[3];
    struct table *copy = (opaque = room, opaque);

    __builtin_memcpy(copy, &table, sizeof room);
    emit(table.entries[1].call() == 2);
    emit(copy->entries[0].call() == 1 && copy->entries[1].call() == 2);
}

static struct cred {
    id uid PRIVCALL_SEALED, euid PRIVCALL_SEALED;
    _Bool switches[2] PRIVCALL_SEALED;
} first = {{5}, {6}, {0, 1}};

NOT_INLINED static id successor(id given)
{
    return (id){given.val + 1};
}

NOT_INLINED static void wrapped_fields(void)
{
    struct cred own = {.uid = successor(first.euid)};

    emit(own.uid.val == 7 && own.euid.val == 0);
    own.euid = own.uid = first.uid;
    own.uid.val++;
    emit(successor(own.euid).val == 6 && (own.uid.val ? own.uid : own.euid).val == 6);
    ONCE(first.switches[0]) = ONCE(first.switches[1]);
    emit(first.switches[0]);
    emit((unsigned)FIRST(first) != 5);
}

NOT_INLINED static void null_pointers(void)
{
    struct callback set = {one}, cleared = {0}, copy;

    copy = cleared;
    emit(!copy.call && set.call() == 1 && FIRST(set) != (unsigned long)one);
    emit(FIRST(cleared) == 0 && FIRST(copy) == 0);
}

void program(void)
{
    unions();
    flexible_arrays();
    wrapped_fields();
    null_pointers();
}
