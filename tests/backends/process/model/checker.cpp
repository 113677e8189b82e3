/*
 * Runs C code on Relacy, which simulates the C11 memory model. With -fsanitize=thread, gcc turns
 * each access into a call that names its address and its order. This file takes those calls in
 * place of ThreadSanitizer, so the code under test needs no change.
 *
 * usage: checker SCENARIO PREEMPTIONS [ORDER SITE...]
 *
 * A site is the return address of such a call. The accesses at the given sites get ORDER in place
 * of their own. Relacy's trace has sites where it would have line numbers.
 */
extern "C" {
#include "checker.h"
}

#include <relacy/relacy.hpp>

#define SITE rl::debug_info("", "site", (unsigned)(uintptr_t)__builtin_return_address(0))

namespace
{

using word = rl::atomic<uint64_t>;
constexpr size_t MAX_WORDS = 24;
constexpr uintptr_t CELL_SIZE = 4;

scenario *chosen;
rl::set<unsigned>::type weakened_sites, reached_sites;
int weakened_order;

struct execution *current;

struct execution : rl::test_suite<execution, 1> {
    static constexpr rl::thread_id_t dynamic_thread_count = 2;

    /* These exist before their addresses are known, so that any thread may read the first zero. */
    word words[MAX_WORDS];
    rl::map<const void *, size_t>::type word_indexes;
    rl::map<uintptr_t, rl::var_data *>::type cells;
    uintptr_t watched = 0;
    size_t watched_size = 0;
    rl::rl_pthread_rwlock_t lock;

    void before()
    {
        current = this;
        for (word &each : words)
            each.store(0, rl::mo_relaxed, $);
        rl::rl_pthread_rwlock_init(&lock, nullptr, $);
    }

    void thread(unsigned /* index */)
    {
        chosen();
    }

    void after()
    {
        rl::rl_pthread_rwlock_destroy(&lock, $);
        for (const auto &cell : cells)
            rl::ctx().var_dtor(cell.second);
        current = nullptr;
    }
};

word &word_at(const void *address)
{
    size_t index =
        current->word_indexes.emplace(address, current->word_indexes.size()).first->second;

    RL_ASSERT(index < MAX_WORDS);
    return current->words[index];
}

/* Relacy numbers the orders as C does. */
rl::memory_order order_at(rl::debug_info_param site, int order)
{
    reached_sites.insert(site.line_);
    return rl::memory_order(weakened_sites.count(site.line_) != 0 ? weakened_order : order);
}

void touch(const void *address, size_t size, bool is_write, rl::debug_info_param site)
{
    auto start = (uintptr_t)address;

    if (current == nullptr || start - current->watched >= current->watched_size)
        return;
    for (uintptr_t at = start - start % CELL_SIZE; at < start + size; at += CELL_SIZE) {
        rl::var_data *&cell = current->cells[at];
        if (cell == nullptr)
            cell = rl::ctx().var_ctor();
        if (!(is_write ? cell->store(*rl::ctx().threadx_) : cell->load(*rl::ctx().threadx_)))
            rl::ctx().fail_test("", rl::test_result_data_race, site);
    }
}

} // namespace

#define PLAIN(size)                                                                                \
    void __tsan_read##size(void *address)                                                          \
    {                                                                                              \
        touch(address, size, false, SITE);                                                         \
    }                                                                                              \
    void __tsan_write##size(void *address)                                                         \
    {                                                                                              \
        touch(address, size, true, SITE);                                                          \
    }

#define UPDATE(bits, name)                                                                         \
    uint##bits##_t __tsan_atomic##bits##_##name(void *address, uint##bits##_t value, int order)    \
    {                                                                                              \
        return word_at(address).name(value, order_at(SITE, order), SITE);                          \
    }

#define COMPARE(bits, name)                                                                        \
    bool __tsan_atomic##bits##_##name(void *address, uint##bits##_t *expected,                     \
                                      uint##bits##_t value, int order, int failure_order)          \
    {                                                                                              \
        uint64_t seen = *expected;                                                                 \
        rl::memory_order on_success = order_at(SITE, order);                                       \
        bool is_done = word_at(address).name(                                                      \
            seen, value, on_success, SITE,                                                         \
            on_success == order ? rl::memory_order(failure_order) : rl::mo_relaxed, SITE);         \
        *expected = seen;                                                                          \
        return is_done;                                                                            \
    }

#define ATOMIC(bits)                                                                               \
    uint##bits##_t __tsan_atomic##bits##_load(void *address, int order)                            \
    {                                                                                              \
        return word_at(address).load(order_at(SITE, order), SITE);                                 \
    }                                                                                              \
    void __tsan_atomic##bits##_store(void *address, uint##bits##_t value, int order)               \
    {                                                                                              \
        word_at(address).store(value, order_at(SITE, order), SITE);                                \
    }                                                                                              \
    UPDATE(bits, exchange)                                                                         \
    UPDATE(bits, fetch_add)                                                                        \
    UPDATE(bits, fetch_sub)                                                                        \
    UPDATE(bits, fetch_or)                                                                         \
    UPDATE(bits, fetch_and)                                                                        \
    COMPARE(bits, compare_exchange_strong)                                                         \
    COMPARE(bits, compare_exchange_weak)

extern "C" {

PLAIN(1)
PLAIN(2)
PLAIN(4)
PLAIN(8)
PLAIN(16)
ATOMIC(8)
ATOMIC(16)
ATOMIC(32)
ATOMIC(64)

void __tsan_read_range(const void *address, size_t size)
{
    touch(address, size, false, SITE);
}

void __tsan_write_range(void *address, size_t size)
{
    touch(address, size, true, SITE);
}

void __tsan_init()
{
}

void checker_watch(const void *start, size_t size)
{
    current->watched = (uintptr_t)start;
    current->watched_size = size;
}

void checker_require(bool condition)
{
    RL_ASSERT_IMPL(condition, rl::test_result_user_assert_failed, "", SITE);
}

void *checker_start(void *(*function)(void *), void *argument)
{
    return rl::ctx().create_thread(function, argument);
}

void checker_join(void *thread)
{
    ((rl::rl_pthread_t)thread)->wait(false, false, SITE);
}

void checker_yield()
{
    rl::yield(1, SITE);
}

void checker_lock(bool is_exclusive)
{
    is_exclusive ? current->lock.lock_exclusive(SITE) : current->lock.lock_shared(SITE);
}

void checker_unlock()
{
    current->lock.unlock_exclusive_or_shared(SITE);
}

/* Linux has a full barrier in each of these calls, and a lock that makes each a single step. */
void checker_futex_wait(void *address, uint32_t expected)
{
    rl::ctx().sched();
    rl::preemption_disabler locked(rl::ctx());
    rl::atomic_thread_fence(rl::mo_seq_cst, SITE);
    if ((uint32_t)word_at(address).load(rl::mo_relaxed, SITE) == expected)
        word_at(address).wait(rl::ctx(), false, false, SITE);
}

void checker_futex_wake(void *address, uint32_t bits_to_clear)
{
    rl::ctx().sched();
    rl::preemption_disabler locked(rl::ctx());
    if (bits_to_clear != 0)
        word_at(address).fetch_and(~bits_to_clear, rl::mo_relaxed, SITE);
    rl::atomic_thread_fence(rl::mo_seq_cst, SITE);
    word_at(address).wake(rl::ctx(), INT_MAX, SITE);
}
}

int main(int argc, char **argv)
{
    rl::test_params params;

    if (argc < 3 || (chosen = find_scenario(argv[1])) == nullptr)
        return 2;
    params.search_type = rl::sched_bound;
    params.context_bound = std::stoi(argv[2]);
    if (argc > 3)
        weakened_order = std::stoi(argv[3]);
    for (int i = 4; i < argc; i++)
        weakened_sites.insert(std::stoi(argv[i]));

    /* rl::simulate() does this too, but compiles two more schedulers. */
    const auto search = rl::run_test<execution, rl::context_bound_scheduler<3>>;
    rl::ostringstream failed_schedule;
    if (search(params, failed_schedule, false) != rl::test_result_success) {
        params.initial_state = failed_schedule.str();
        params.collect_history = true;
        search(params, failed_schedule, true);
    }
    std::cout << "result: " << rl::test_result_str(params.test_result) << "\n";
    std::cout << "schedules: " << params.stop_iteration << "\n";
    for (unsigned site : reached_sites)
        std::cout << "reached: " << site << "\n";
    /* The library's destructors use atomics, which only a search can run. */
    std::cout.flush();
    std::quick_exit(0);
}
