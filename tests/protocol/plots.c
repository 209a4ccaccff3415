/*
 * The plots. Each is short, since every order of its steps is tried.
 */
#include "world.h"

#define BARRIER step_arrive, .meets = true
#define EXCHANGE step_arrive, step_exchange, .meets = true
#define LETTER(from, to, length) step_write, .senders = (from), .readers = (to), .bytes = (length)

#define WRAP (UINT64_C(1) << 40) /* of the bits that a stamp has for the call */

const plot_t plots[] = {
    {"reuse", 1, 1, .calls = {{{BARRIER}, {BARRIER}, {BARRIER}}}},
    /* A rank's pass of one call is seen before its post of the call before. */
    {"passes", 1, 2,
     .calls = {{{BARRIER},
                {BARRIER, .passers = RANK(1)},
                {BARRIER, .passers = RANK(0) | RANK(2)}}}},
    /* A later call ends first, and a third wants the slot. */
    {"overlap", 1, 1, 1, {{{BARRIER}}, {{BARRIER, .passers = ALL_RANKS}, {BARRIER}}}},

    {"favorite", 1, 1, .calls = {{{EXCHANGE}, {EXCHANGE, .leaders = RANK(0) | RANK(2)}}}},
    {"claims", 1, 1,
     .calls = {{{EXCHANGE, .nonblocking = true},
                {EXCHANGE, .nonblocking = true, .leaders = RANK(1)}}}},
    {"verdicts", 1, 1, .calls = {{{EXCHANGE, .refusers = RANK(0) | RANK(1)}, {EXCHANGE}}}},
    {"balking", 1, 1, .calls = {{{EXCHANGE, .nonblocking = true, .balkers = RANK(2)}, {BARRIER}}}},
    {"rounds", 1, 1, .calls = {{{EXCHANGE, .nonblocking = true, .goes_on = true}}}},
    {"stream", 1, 1, .calls = {{{step_arrive, step_stream}}}},

    /* The first stamps after the wrap meet untouched memory. */
    {"wrap", 1, 2,
     .calls = {{{BARRIER, .number = WRAP - 2}, {EXCHANGE, .nonblocking = true}, {BARRIER}}}},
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
    {"stripes", 1, 1, .calls = {{{step_arrive, step_map_stripes, .balkers = RANK(1)}}}},
    {"no-stripes", 1, 1, .calls = {{{step_arrive, step_map_stripes, .refusers = RANK(2)}}}},
    {"loans", 1, 1, .calls = {{{step_arrive, step_lend}}}},

    /* One rank enters twice, and two close the door. */
    {"door",
     .calls = {{{step_enter, .readers = RANK(1) | RANK(2)}},
               {{step_enter, .readers = RANK(1)}, {step_stop, .refusers = RANK(0) | RANK(2)}}}},

    /* A root runs ahead until it is out of envelopes, and then until its ring is full. */
    {"envelopes", .calls = {{{LETTER(RANK(0), ALL_RANKS, 8)},
                             {LETTER(RANK(0), ALL_RANKS, 8)},
                             {LETTER(RANK(0), RANK(1), 0)},
                             {LETTER(RANK(0), ALL_RANKS, 112)},
                             {LETTER(RANK(0), ALL_RANKS, 8)},
                             {LETTER(RANK(0), ALL_RANKS, 16)},
                             {LETTER(ALL_RANKS, RANK(2), 8)}}}},
    {"ring", .calls = {{{LETTER(RANK(0), ALL_RANKS, 192)},
                        {LETTER(RANK(0), ALL_RANKS, 192)},
                        {LETTER(RANK(0), ALL_RANKS, 120)},
                        {LETTER(RANK(0), RANK(2), 512)},
                        {LETTER(ALL_RANKS, ALL_RANKS, 320)},
                        {LETTER(ALL_RANKS, RANK(1), 256)}}}},
    {0}};
