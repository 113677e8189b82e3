/* The checks start as root in the guest. Most give that up before they open the vault. */
#pragma once

#include "backends/ring/host/ring.h"
#include "backends/ring/vault/marker.h"
#include "support/fixture.h"

#include "specimen.h"

#include <signal.h>

#define HOLD_ROUNDS 30000000 /* many timer ticks */

#define SPECIMEN(routine, ...)                                                                     \
    ({                                                                                             \
        int64_t result_ = -1;                                                                      \
        assert_ok(specimen_##routine(vault, &result_, ##__VA_ARGS__));                             \
        result_;                                                                                   \
    })

/* Runs a string of machine code in ring 2. */
#define EXECUTE(code) SPECIMEN(execute, code, sizeof(code) - 1)

/* The statement must raise SIGSEGV. */
#define assert_faults(statement)                                                                   \
    do {                                                                                           \
        catch_next_fault();                                                                        \
        if (sigsetjmp(fault_return, 1) == 0) {                                                     \
            statement;                                                                             \
            fail_requirement(#statement " faults", __FILE__, __LINE__);                            \
        }                                                                                          \
    } while (0)

extern sigjmp_buf fault_return;
extern volatile uint64_t fault_error_code;
void catch_next_fault(void);

void become_user(void);
void open_specimen(void);
void open_specimen_as_user(void);
uint32_t *plant_secret(void);  /* gives its address in the vault */
uint32_t *plant_control(void); /* the same in the program */
size_t count_markers(const void *bytes, size_t size);
void interrupt_at_1_khz(void (*handler)(int, siginfo_t *, void *));
uint32_t vault_id(void);
void write_setting(const char *path, const char *text);
