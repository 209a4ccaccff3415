/*
 * What one block does in a short enqueued call: one shot, of packets. Compiles for the host too.
 *
 * A packet is two words of 64 bits, each with 4 bytes of data and a tag. A word is written whole,
 * so data whose tag is the row's count of shots has come. A thread takes one packet of a move. The
 * flags still go round, for their signatures and to keep the ranks within a shot of each other,
 * but no data waits for them.
 *
 * `Block` is as in shots.cuh, and also has these.
 *   send(address, packet), receive(address)
 *   is_patient(since)         false once in COLL_GPU_PATIENCE_NS; `since` starts as 0
 *   beside(wait, work)        returns wait(). The first warp may come to it during the others'
 * work.
 */
#ifndef COLL_GPU_PACKETS_CUH
#define COLL_GPU_PACKETS_CUH

#include "coll_gpu/kernels/flags.cuh"
#include "coll_gpu/kernels/tile.cuh"

namespace coll_gpu
{
/* A thread's bytes of one move. That has one operand in the rank's buffers, and the rest in
 * channels. */
template <class Memory>
struct Piece {
    static constexpr uint32_t HALF = COLL_GPU_PACKET_DATA / 2;

    const coll_gpu_batch_t &batch;
    coll_gpu_batch_move_t move;
    Memory memory;
    uint32_t start; /* in the move */
    uint32_t place; /* of its packet, from an operand in a channel's first half */

    COLL_GPU_INLINE uint64_t packet(uint32_t slot, uint64_t shot) const
    {
        return batch.slot[move.operands + slot] % COLL_GPU_OUTBOUND +
               (place + uint32_t(shot) % 2 * batch.shots.half);
    }

    /* Strided or misaligned bytes are read and written in as many grains as it takes. */
    COLL_GPU_OUTLINE static uint64_t by_grains(Memory memory, const uint64_t &operand, bool strided,
                                               uint32_t grain, uint32_t start, uint32_t end,
                                               bool writes, uint64_t data)
    {
        with_grain(grain < HALF ? grain : HALF, [&](auto value) {
            COLL_GPU_ROLLED
            for (uint32_t at = 0; at < COLL_GPU_PACKET_DATA && start + at < end;
                 at += sizeof value) {
                const uint64_t address =
                    strided ? locate(memory, reinterpret_cast<const coll_gpu_strided_t &>(operand),
                                     start + at)
                            : operand + start + at;

                if (writes) {
                    memory.store(address, decltype(value)(data >> at * 8));
                } else {
                    data |= uint64_t(memory.template load<decltype(value)>(address)) << at * 8;
                }
            }
        });
        return data;
    }

    /* Reads the source, or writes `data` to the target. */
    COLL_GPU_INLINE uint64_t access(bool writes, uint64_t data) const
    {
        const uint64_t &own = batch.slot[move.operands + (writes ? move.sources : 0)];
        const auto end = uint32_t(move.body);
        const bool is_whole = start + HALF < end;

        if (move.strided != 0 || move.grain < HALF) {
            return by_grains(memory, own, move.strided != 0, move.grain, start, end, writes, data);
        }
        if (writes) {
            memory.store(own + start, uint32_t(data));
            if (is_whole) {
                memory.store(own + start + HALF, uint32_t(data >> 32));
            }
            return data;
        }
        const uint64_t low = memory.template load<uint32_t>(own + start);
        const uint64_t high = memory.template load<uint32_t>(own + start + (is_whole ? HALF : 0));

        return low | high << 32;
    }
};

/* The tags differ, so that a packet from 2^32 shots before is not taken for new. */
COLL_GPU_INLINE Word make_packet(uint64_t data, uint64_t shot)
{
    return {uint32_t(data) | shot << 32, data >> 32 | (shot + (shot >> 32)) << 32};
}

template <class Arithmetic, class Block>
struct Packets {
    static constexpr uint32_t AHEAD = 4; /* sources that are polled at once */

    const coll_gpu_batch_t &batch;
    const Block &block;
    uint32_t row;
    uint64_t before; /* the row's count of shots */

    /* Calls `action` with each of the thread's pieces in those moves. The first warp has none. */
    template <class Memory, class Action>
    COLL_GPU_INLINE void for_each_piece(uint32_t first, uint32_t end, Memory memory, Share share,
                                        Action action) const
    {
        const uint32_t window = batch.shots.window;

        COLL_GPU_ROLLED
        for (uint32_t m = first, at = ((share.warp - 1) * WARP + share.lane) * COLL_GPU_PACKET_DATA;
             share.warp > 0 && m < end; at += (share.warps - 1) * WARP * COLL_GPU_PACKET_DATA) {
            for (; at >= window; at -= window) {
                m++;
            }
            if (m < end && row * window + at < batch.move[m].body) {
                action(Piece<Memory>{batch, batch.move[m], memory, row * window + at,
                                     2 * (row * batch.shots.half + at)});
            }
        }
    }

    template <class Memory>
    COLL_GPU_INLINE void push(const Piece<Memory> &piece) const
    {
        const uint64_t data = piece.access(false, 0);
        const uint32_t first = piece.move.strided != 0 ? COLL_GPU_STRIDED_SLOTS : 1;
        uint64_t count = before;

#ifdef __CUDACC__
        asm volatile("" : "+l"(count)); /* or the source's load waits for the count's */
#endif
        COLL_GPU_ROLLED
        for (uint32_t target = 0; count != COLL_GPU_BROKEN && target < piece.move.targets;
             target++) {
            block.send(piece.packet(first + target, count + 1), make_packet(data, count + 1));
        }
    }

    COLL_GPU_OUTLINE static bool is_aborted(Block block, uint64_t watch)
    {
        return block.load_host(block.read_watch(watch).abort) != 0;
    }

    /* The warp that awaits the flags finds out why packets do not come, and aborts. */
    COLL_GPU_INLINE bool fetch(const uint64_t (&address)[AHEAD], Word (&packet)[AHEAD]) const
    {
        const Word tags = make_packet(0, before + 1);
        uint64_t since = 0;

        for (uint32_t waits = 0;;) {
            uint64_t strays = 0;

            COLL_GPU_UNROLL
            for (uint32_t i = 0; i < AHEAD; i++) {
                packet[i] = block.receive(address[i]);
            }
            COLL_GPU_UNROLL
            for (const Word &word : packet) {
                strays |= (word.low ^ tags.low) | (word.high ^ tags.high);
            }
            if (strays >> 32 == 0) {
                return true;
            }
            if (!block.is_patient(since) && ++waits % WAITS_PER_LOOK == 0 &&
                is_aborted(block, batch.flag)) {
                return false;
            }
        }
    }

    /* Sources are folded from left to right, as in every kernel. The last fills up a fetch. */
    template <class Memory>
    COLL_GPU_INLINE void pull(const Piece<Memory> &piece) const
    {
        const uint32_t sources = piece.move.sources;
        typename Arithmetic::Total total{};

        COLL_GPU_ROLLED
        for (uint32_t first = 0; first < sources; first += AHEAD) {
            uint64_t address[AHEAD];
            Word packet[AHEAD];

            COLL_GPU_UNROLL
            for (uint32_t i = 0; i < AHEAD; i++) {
                address[i] =
                    piece.packet(first + i < sources ? first + i : sources - 1, before + 1);
            }
            if (!fetch(address, packet)) {
                return;
            }
            COLL_GPU_UNROLL
            for (uint32_t i = 0; i < AHEAD; i++) {
                const Word next{uint32_t(packet[i].low) | packet[i].high << 32, 0};

                if (first + i < sources) {
                    const auto &alone = Arithmetic::begin(batch, next);

                    total = first + i == 0 ? alone : Arithmetic::combine(batch, total, next);
                }
            }
        }
        piece.access(true, Arithmetic::round(batch, total).low);
    }
};

/* Returns false if it has failed. The record is first needed once the sources have been read. */
template <class Arithmetic, class Block>
COLL_GPU_INLINE bool run_packets(const coll_gpu_batch_t &batch, uint32_t row, const Block &block)
{
    Flags<Block, true> flags{batch, block, row};
    const uint32_t pushes = batch.shots.first_move[0];

    flags.before = block.recall(flags.record());

    const Packets<Arithmetic, Block> packets{batch, block, row, flags.before};
    block.each_thread([&](auto memory, Share share) {
        packets.for_each_piece(0, pushes, memory, share,
                               [&](const auto &piece) { packets.push(piece); });
    });
    if (flags.before == COLL_GPU_BROKEN) {
        return false;
    }
    flags.raise(1, false);

    const auto pull = [&](auto memory, Share share) {
        packets.for_each_piece(pushes, batch.moves, memory, share,
                               [&](const auto &piece) { packets.pull(piece); });
    };
    if (block.beside([&] { return flags.await(1); }, [&] { block.each_thread(pull); }) == FAILED) {
        return false;
    }
    flags.end(1);
    return true;
}

} // namespace coll_gpu

#endif
