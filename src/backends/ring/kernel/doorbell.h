/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#ifndef PC_DOORBELL_H
#define PC_DOORBELL_H

#include "seat.h"

/* Carries out an enum pc_ring_order. The caller holds no lock. */
long pc_doorbell(struct pc_seat *seat, unsigned long order, unsigned long first,
                 unsigned long second, unsigned long third);

#endif
