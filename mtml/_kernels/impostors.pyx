"""Impostor search: the pairs of different classes that may lie within either row's reach."""

import numpy as np

from cython.parallel cimport prange, threadid
from libc.stdint cimport INT32_MAX, int32_t, int64_t
from libc.string cimport memcpy
from libcpp.algorithm cimport upper_bound

from .checks cimport require
from .leaves cimport Leaves
from .simd cimport BLOCK_LEAVES, LEAF, Hit, active_tiles

cdef enum:
    UNIT_PAIRS = (LEAF * BLOCK_LEAVES) * (LEAF * BLOCK_LEAVES)
    BATCH_PAIRS = 1 << 17  # a thread that has found this many ends the batch
    BATCH_WORK = 1 << 14  # units times width in a thread's share of a batch: 0.1 s unpruned


cdef class Sweep:
    """Iterates over the candidate pairs, in int32 batches of shape (m, 2) and bounded size.

    Block b holds the leaves ``blocks[b]:blocks[b + 1]`` and meets the blocks
    ``partners[b, 0]:partners[b, 1]``; one such meeting is a unit of work. Every pair within reach
    comes once, with a few that miss by less than the screen's slack. Where a batch ends depends
    on the threads' timing, but the sequence of pairs does not.
    """

    cdef Leaves leaves
    cdef const int64_t[::1] labels, blocks, first_units
    cdef const int64_t[:, ::1] partners
    cdef double[:, ::1] hits
    cdef int32_t[:, :, ::1] found
    cdef int64_t next_unit
    cdef bint prune
    cdef int n_threads

    def __init__(self, Leaves leaves not None, labels, blocks, partners, bint prune, int n_threads):
        self.leaves, self.labels, self.blocks, self.partners = leaves, labels, blocks, partners
        sizes, n_partners = np.diff(blocks), partners[:, 1] - partners[:, 0]
        require(len(labels) == leaves.n_rows <= INT32_MAX, "a label for each of under 2³¹ rows")
        require(blocks[0] == 0 and blocks[len(sizes)] == leaves.slots.shape[0]
                and np.all((sizes > 0) & (sizes <= BLOCK_LEAVES)), "blocks that cover the leaves")
        require(partners.shape == (len(sizes), 2) and np.all(n_partners >= 0)
                and np.all((partners >= 0) & (partners <= len(sizes))), "partners among the blocks")
        self.first_units = np.append(0, np.cumsum(n_partners))
        self.prune = prune
        self.n_threads = max(1, min(n_threads, n_partners.sum()))
        self.hits = np.empty((self.n_threads, UNIT_PAIRS))
        self.found = np.empty((self.n_threads, BATCH_PAIRS + UNIT_PAIRS + 1, 2), np.int32)

    def __iter__(self):
        return self

    def __next__(self):
        cdef int64_t n_units = min(
            self.first_units[self.partners.shape[0]] - self.next_unit,
            self.n_threads * (1 + BATCH_WORK // (self.leaves.view.width + 8)),
        )
        if n_units == 0:
            raise StopIteration
        # For each unit: where its pairs are, how many (-1 if skipped), and where they go.
        cdef int64_t[:, ::1] records = np.full((n_units, 4), -1, np.int64)
        cdef int64_t[:, ::1] filled = np.zeros((self.n_threads, 8), np.int64)
        cdef int64_t unit, n_done = 0, total = 0
        cdef int thread
        cdef bint full = False
        cdef volatile bint* stop = &full
        for unit in prange(n_units, nogil=True, schedule="dynamic", num_threads=self.n_threads):
            thread = threadid()
            if filled[thread, 0] < BATCH_PAIRS and (unit == 0 or not stop[0]):
                records[unit, 0] = thread
                records[unit, 1] = filled[thread, 0]
                records[unit, 2] = self.search(self.next_unit + unit, <Hit*>&self.hits[thread, 0],
                                               &self.found[thread, filled[thread, 0], 0])
                filled[thread, 0] += records[unit, 2]
                if filled[thread, 0] >= BATCH_PAIRS:
                    stop[0] = True
        # Units that finished after a skipped one are searched again, to keep the order.
        while n_done < n_units and records[n_done, 2] >= 0:
            records[n_done, 3] = total
            total += records[n_done, 2]
            n_done += 1
        self.next_unit += n_done
        result = np.empty((total, 2), np.int32)
        cdef int32_t[:, ::1] pairs = result
        for unit in prange(n_done, nogil=True, num_threads=self.n_threads):
            memcpy(&pairs[records[unit, 3], 0], &self.found[records[unit, 0], records[unit, 1], 0],
                   records[unit, 2] * 2 * sizeof(int32_t))
        return result

    cdef int64_t search(self, int64_t unit, Hit* hits, int32_t* found) noexcept nogil:
        cdef const int64_t* firsts = &self.first_units[0]
        cdef int64_t a = upper_bound(firsts, firsts + self.first_units.shape[0], unit) - firsts - 1
        cdef int64_t b = self.partners[a, 0] + unit - firsts[a]
        cdef int64_t n_hits = active_tiles().screen(
            &self.leaves.view, self.blocks[a], self.blocks[a + 1],
            &self.leaves.view, self.blocks[b], self.blocks[b + 1], a == b, self.prune, hits,
        )
        cdef const int64_t* a_rows = &self.leaves.slots[self.blocks[a], 0]
        cdef const int64_t* b_rows = &self.leaves.slots[self.blocks[b], 0]
        cdef int64_t h, i, l, count = 0
        for h in range(n_hits):
            i, l = a_rows[hits[h].a], b_rows[hits[h].b]
            found[2 * count], found[2 * count + 1] = i, l
            count += (self.labels[i] != self.labels[l]) & ((a != b) | (hits[h].a < hits[h].b))
        return count
