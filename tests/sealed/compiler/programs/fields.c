/* What C can do with a field. Each case but the last three also holds where nothing is sealed. */
#include "check.h"

enum level {
    GUEST = -1,
    USER = 7
};

struct scalars {
    char before;
    bool flag PRIVCALL_SEALED;
    int8_t tiny PRIVCALL_SEALED;
    unsigned bits : 3;
    int16_t small PRIVCALL_SEALED_UNCHECKED;
    enum level level PRIVCALL_SEALED;
    int64_t wide PRIVCALL_SEALED;
    const char *text PRIVCALL_SEALED;
    int (*function)(int) PRIVCALL_SEALED_UNCHECKED;
    char after;
};

struct account {
    int plain;
    uint32_t uid PRIVCALL_SEALED;
    uint64_t key[2] PRIVCALL_SEALED;
    char pin[5] PRIVCALL_SEALED_UNCHECKED;
};

struct team {
    struct account members[3];
    struct {
        short grid[2][3] PRIVCALL_SEALED;
    };
    struct account *leader PRIVCALL_SEALED;
};

struct message {
    uint32_t owner PRIVCALL_SEALED;
    char text[];
};

#define ANN                                                                                        \
    {                                                                                              \
        1, 0x51ea1ed, {0x1111111122222222, 3}, "1234"                                              \
    }
#define TEAM                                                                                       \
    {                                                                                              \
        .members = {[1] = ANN, [2].uid = 9}, .grid = {{1, -2}, [1][2] = 6}, .leader = &global_ann  \
    }

struct account global_ann = ANN;
static const struct team constant_team = TEAM;
struct account tentative[2];
struct account tentative[2];

static bool is_ann(const struct account *a)
{
    return a->plain == 1 && a->uid == 0x51ea1ed && a->key[0] == 0x1111111122222222 &&
           a->key[1] == 3 && a->pin[0] == '1' && a->pin[3] == '4' && a->pin[4] == 0;
}

static bool is_zero(const struct account *a)
{
    return !a->plain && !a->uid && !a->key[0] && !a->key[1] && !a->pin[0] && !a->pin[4];
}

static bool is_team(const struct team *t)
{
    return is_zero(t->members) && is_ann(t->members + 1) && t->members[2].uid == 9 &&
           t->grid[0][1] == -2 && t->grid[1][0] == 0 && t->grid[1][2] == 6 && is_ann(t->leader);
}

static void every_type_keeps_its_value(void)
{
    struct scalars s = {'<', true, -3, 5, -300, GUEST, INT64_MIN + 1, "text", abs, '>'};
    CHECK(s.flag && s.tiny == -3 && s.small == -300 && s.level == GUEST);
    CHECK(s.wide == INT64_MIN + 1 && s.text[1] == 'e' && s.function(-4) == 4);
    s.flag = false, s.tiny = 127, s.small = 9, s.level = USER, s.wide = -1, s.text = NULL;
    CHECK(!s.flag && s.tiny == 127 && s.small == 9 && s.level == USER && s.wide == -1 && !s.text);
    CHECK(s.before == '<' && s.bits == 5 && s.after == '>');
}

static void every_operator_works(void)
{
    volatile struct scalars s = {.tiny = 1, .wide = UINT32_MAX, .text = "abc"};
    CHECK(s.wide++ == UINT32_MAX && ++s.wide == 0x100000001 && (s.wide <<= 4) == 0x1000000010);
    CHECK(*++s.text == 'b' && (s.tiny ?: 5) == 1 && (s.small ?: 5) == 5 && (s.flag |= 2));
    CHECK(_Generic(s.tiny, int8_t : s.tiny, default : 0) == 1 && sizeof s.tiny == 1);
    char sized[s.tiny + 2];
    CHECK(sizeof sized == 3);
    __asm__("" : "=r"(s.small) : "0"((short)77));
    CHECK(s.small == 77);
}

static void an_index_is_evaluated_once(void)
{
    struct team t = TEAM;
    int i = 0;
    t.grid[i++][1] += 5;
    CHECK(i == 1 && t.grid[0][1] == 3 && 2 [t.grid[1]] == 6);
    CHECK(sizeof t.grid / sizeof t.grid[0][0] == 6);
}

static void static_objects_start_with_their_values(void)
{
    static struct team local = TEAM;
    CHECK(is_ann(&global_ann) && is_team(&constant_team) && is_team(&local));
    CHECK(is_zero(&tentative[0]) && is_zero(&tentative[1]));
}

static void local_objects_start_with_their_values(void)
{
    struct team team = TEAM;
    struct account ann = ANN, many[40] = {[1 ... 2] = ANN, ann}, none = {0};
    CHECK(is_team(&team) && is_zero(&none) && is_ann(&(struct account)ANN));
    CHECK(is_zero(many) && is_ann(many + 1) && is_ann(many + 2) && is_ann(many + 3));
    CHECK(is_zero(many + 39));
}

static void less_usual_declarations_work(void)
{
    volatile int two = 2;
    struct account sized[two];
    memset(sized, 0, sizeof sized);
    sized[1] = global_ann;
    CHECK(is_zero(sized) && is_ann(sized + 1));
    struct {
        char a PRIVCALL_SEALED, b, rows[2][3] PRIVCALL_SEALED;
        union {
            int plain;
        };
        const int fixed PRIVCALL_SEALED __attribute__((aligned(32)));
    } local = {1, 2, {"ab", {3}}, {4}, 5};
    CHECK(local.a == 1 && local.b == 2 && local.rows[0][1] == 'b' && local.rows[1][0] == 3);
    CHECK(local.rows[1][2] == 0 && local.plain == 4 && local.fixed == 5);
}

static void assignment_seals_again(void)
{
    struct team a = constant_team, b, c;
    c = b = a;
    CHECK(is_team(&b) && is_team(&c));
    struct account chosen = a.grid[0][0] ? a.members[1] : a.members[0];
    a.members[0] = ({ chosen; });
    a.members[1] = (struct account){.uid = a.members[1].uid + 1};
    CHECK(is_ann(&chosen) && is_ann(a.members) && a.members[1].uid == 0x51ea1ee);
}

static void a_struct_may_be_copied_before_it_is_all_set(void)
{
    struct account *half = malloc(sizeof *half);
    half->uid = 5;
    struct account copy = *half;
    free(half);
    CHECK(copy.uid == 5);
}

static void memcpy_and_memmove_seal_again(void)
{
    volatile size_t count = 2;
    struct team team;
    memcpy(&team, &constant_team, sizeof team);
    CHECK(is_team(&team));
    memmove(team.members + 1, team.members, count * sizeof *team.members);
    CHECK(is_zero(team.members + 1) && is_ann(team.members + 2));
    memmove((void *)team.members, (void *)&team.members[1], count * sizeof *team.members);
    CHECK(is_zero(team.members) && is_ann(team.members + 1) && team.grid[1][2] == 6);
}

static void a_short_copy_leaves_the_rest(void)
{
    struct account part = {.key = {8, 9}};
    memcpy(&part, &global_ann, offsetof(struct account, key));
    CHECK(part.uid == 0x51ea1ed && part.key[0] == 8 && part.key[1] == 9);
}

static void memset_and_calloc_seal_what_they_write(void)
{
    struct account *three = calloc(3, sizeof *three);
    CHECK(is_zero(three) && is_zero(three + 2));
    memset(three, 0x41, 2 * sizeof *three);
    CHECK(three[1].uid == 0x41414141 && three[1].key[1] == 0x4141414141414141);
    CHECK(three[1].pin[4] == 'A' && is_zero(three + 2));
    explicit_bzero(three, sizeof *three);
    CHECK(is_zero(three) && three[1].uid == 0x41414141);
#if __has_builtin(__builtin_memset_inline)
    __builtin_memset_inline(three + 1, 0, sizeof *three);
    CHECK(is_zero(three + 1));
#endif
    free(three);
    volatile size_t too_many = SIZE_MAX / 2;
    struct account *volatile failed = calloc(too_many, sizeof(struct account));
    CHECK(!failed);
}

static void a_flexible_array_is_left_alone(void)
{
    struct message *a = calloc(1, sizeof *a + 32), *b = calloc(1, sizeof *b + 32);
    CHECK(a->owner == 0 && strlen(a->text) == 0);
    a->owner = 4;
    memset(a->text, 'x', 31);
    memcpy(b, a, sizeof *a + 32);
    CHECK(b->owner == 4 && strspn(b->text, "x") == 31);
    free(a);
    free(b);
}

static void calloc_is_found_inside_an_expression(void)
{
    volatile size_t one = 1;
    const size_t size = one * sizeof(struct account);
    void *untyped;
    struct account *all[] = {
        one ? calloc(one, sizeof **all) : NULL, ((void)one, calloc(1, size)),
        (void *)calloc(1, sizeof **all),        ({ calloc(1, sizeof **all); }),
        calloc(1, sizeof **all) ?: NULL,        untyped = calloc(1, sizeof **all),
    };
    CHECK(all[5] == untyped);
    for (size_t i = 0; i < sizeof all / sizeof(void *); i++) {
        CHECK(is_zero(all[i]));
        free(all[i]);
    }
}

static void a_copy_between_two_casts_seals_again(void)
{
    struct account copy;
    memcpy((char *)&copy, (char *)&global_ann, sizeof copy);
    CHECK(is_ann(&copy));
}

static void a_fill_behind_a_cast_seals_what_it_writes(void)
{
    struct account a = ANN, b = ANN, c = ANN, d = ANN;
    volatile int one = 1;
    memset((char *)&a, 0, sizeof a);
    explicit_bzero((void *)(uintptr_t)&b, sizeof b);
    explicit_bzero(one ? (unsigned char *)&c : (unsigned char *)&d, sizeof c);
    CHECK(is_zero(&a) && is_zero(&b) && is_zero(&c) && is_ann(&d));
    memset((char *)&d.plain - offsetof(struct account, plain), 0, sizeof d);
    CHECK(is_zero(&d));
}

static void an_offset_may_lead_to_a_whole_struct(void)
{
    struct team t = TEAM;
    memcpy((char *)t.members + 2 * sizeof *t.members, (char *)&global_ann, sizeof global_ann);
    memset((char *)&t + offsetof(struct team, members[1]), 0, sizeof *t.members);
    CHECK(is_zero(t.members + 1) && is_ann(t.members + 2) && t.grid[1][2] == 6);
    memset((char *)(t.members + 2), 0, sizeof *t.members);
    CHECK(is_zero(t.members + 2));
}

static void a_trailer_behind_a_cast_stays_plain(void)
{
    struct account *a = malloc(2 * sizeof *a);
    memset((char *)(a + 1), 'x', 32);
    CHECK(memcmp((char *)(a + 1) + 8, "xxxxxxxx", 8) == 0);
    free(a);
}

static void a_struct_that_starts_alike_shares_its_sealed_fields(void)
{
    struct start {
        int plain;
        uint32_t uid PRIVCALL_SEALED;
    };
    struct account a = ANN;
    ((volatile struct start *)&a)->uid++;
    CHECK(((volatile struct account *)&a)->uid == 0x51ea1ee);
}

static void a_bit_field_keeps_out_of_the_field_before_it(void)
{
    static struct {
        unsigned char key[1200] PRIVCALL_SEALED;
        unsigned on : 1;
    } s;
    s.on = 1;
    for (size_t i = 0; i < sizeof s.key; i++)
        CHECK(s.key[i] == 0);
    CHECK(s.on);
}

#define CONTAINER_OF(pointer, type, member)                                                        \
    ({                                                                                             \
        __typeof__(((type *)0)->member) *inner = (pointer);                                        \
        (type *)((char *)inner - offsetof(type, member));                                          \
    })

static void an_intrusive_list_leads_back_to_its_items(void)
{
    struct link {
        struct link *next PRIVCALL_SEALED, *previous;
    } head = {&head, &head};
    struct item {
        int id PRIVCALL_SEALED;
        struct link link;
    } items[3];
    for (int i = 0; i < 3; i++) {
        items[i] = (struct item){i + 1, {&head, head.previous}};
        head.previous = head.previous->next = &items[i].link;
    }
    int digits = 0;
    for (struct link *each = head.next; each != &head; each = each->next)
        digits = digits * 10 + CONTAINER_OF(each, struct item, link)->id++;
    CHECK(digits == 123 && CONTAINER_OF(head.previous, struct item, link)->id == 4);
}

static void no_object_shows_its_values(void)
{
    struct account local = ANN, copy = local, stored = {0};
    stored.uid = 0x51ea1ed;
    const struct account *all[] = {&global_ann, constant_team.members + 1, &local, &copy, &stored};
    for (size_t i = 0; i < sizeof all / sizeof(void *); i++)
        CHECK(!shows(all[i], sizeof local, 0x51ea1ed) && !shows(all[i], sizeof local, 0x22222222));
}

static void a_field_takes_whole_words(void)
{
    CHECK(offsetof(struct account, uid) == 8 && offsetof(struct account, key) == 16);
    CHECK(offsetof(struct account, pin) == 48 && sizeof(struct account) == 88);
}

static void tamper_then_copy(void)
{
    ((volatile char *)&global_ann)[offsetof(struct account, uid)] ^= 1;
    struct account copy = global_ann;
    printf("copied\n");
    fflush(stdout);
    printf("%d\n", copy.uid == 0);
}

int main(int argc, char **argv)
{
    return !(
        argc == 2 &&
        (CASE(every_type_keeps_its_value) || CASE(every_operator_works) ||
         CASE(an_index_is_evaluated_once) || CASE(static_objects_start_with_their_values) ||
         CASE(local_objects_start_with_their_values) || CASE(less_usual_declarations_work) ||
         CASE(assignment_seals_again) || CASE(a_struct_may_be_copied_before_it_is_all_set) ||
         CASE(memcpy_and_memmove_seal_again) || CASE(a_short_copy_leaves_the_rest) ||
         CASE(memset_and_calloc_seal_what_they_write) || CASE(a_flexible_array_is_left_alone) ||
         CASE(calloc_is_found_inside_an_expression) || CASE(a_copy_between_two_casts_seals_again) ||
         CASE(a_fill_behind_a_cast_seals_what_it_writes) ||
         CASE(an_offset_may_lead_to_a_whole_struct) || CASE(a_trailer_behind_a_cast_stays_plain) ||
         CASE(a_struct_that_starts_alike_shares_its_sealed_fields) ||
         CASE(a_bit_field_keeps_out_of_the_field_before_it) ||
         CASE(an_intrusive_list_leads_back_to_its_items) || CASE(no_object_shows_its_values) ||
         CASE(a_field_takes_whole_words) || CASE(tamper_then_copy)));
}
