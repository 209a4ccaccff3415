/*
 * The plots. Each is short, since every order of its steps is tried.
 */
#include "world.h"

#define MEETING step_arrive, .meets = true
#define EXCHANGE step_arrive, step_exchange, .meets = true

#define WRAP (UINT64_C(1) << 40) /* of the bits that a stamp has for the call */

const plot_t plots[] = {
    {"reuse", 1, 1, .calls = {{{MEETING}, {MEETING}, {MEETING}}}},
    /* A rank's pass of one call is seen before its post of the call before. */
    {"passes", 1, 2,
     .calls = {{{MEETING},
                {MEETING, .passers = RANK(1)},
                {MEETING, .passers = RANK(0) | RANK(2)}}}},
    /* A later call ends first, and a third wants the slot. */
    {"overlap", 1, 1, 1, {{{MEETING}}, {{MEETING, .passers = ALL_RANKS}, {MEETING}}}},

    {"favorite", 1, 1, .calls = {{{EXCHANGE}, {EXCHANGE, .leaders = RANK(0) | RANK(2)}}}},
    {"claims", 1, 1,
     .calls = {{{EXCHANGE, .nonblocking = true},
                {EXCHANGE, .nonblocking = true, .leaders = RANK(1)}}}},
    {"verdicts", 1, 1, .calls = {{{EXCHANGE, .refusers = RANK(0) | RANK(1)}, {EXCHANGE}}}},
    {"balking", 1, 1, .calls = {{{EXCHANGE, .nonblocking = true, .balkers = RANK(2)}, {MEETING}}}},
    {"rounds", 1, 1, .calls = {{{EXCHANGE, .nonblocking = true, .goes_on = true}}}},

    /* The first stamps after the wrap meet untouched memory. */
    {"wrap", 1, 2,
     .calls = {{{MEETING, .number = WRAP - 2}, {EXCHANGE, .nonblocking = true}, {MEETING}}}},
    /* Every word that the second call looks at was written a whole wrap before. */
    {"stale", 1, 1,
     .calls = {{{EXCHANGE, .nonblocking = true, .balkers = RANK(0)},
                {EXCHANGE, .nonblocking = true, .number = WRAP}}}},

    /* Two communicators want each rank's one bank. */
    {"banks",
     2,
     1,
     3,
     {{{step_arrive, step_hold_bank, .holders = RANK(0) | RANK(1)}},
      {{step_arrive, step_hold_bank, .holders = ALL_RANKS}}}},
    {"shares", 1, 1, .calls = {{{step_arrive, step_commit}}}},
    {"refusal", 1, 1, .calls = {{{step_arrive, step_commit, .refusers = RANK(2)}}}},
    {"loans", 1, 1, .calls = {{{step_arrive, step_lend}}}},

    /* One rank enters twice, and two close the door. */
    {"door",
     .calls = {{{step_enter, .enterers = RANK(1) | RANK(2)}},
               {{step_enter, .enterers = RANK(1)}, {step_stop, .refusers = RANK(0) | RANK(2)}}}},
    {0}};
