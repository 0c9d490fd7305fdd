// Values that change over the rows of a tape. Each can be looked up at any row, by a binary search.

/**
 * @typedef {{enter: number, leave: number, message: number, copy: number}} Stay The rows that a copy spends in a Spot
 */

/**
 * Binary search: return the first index that passes a test. All later indexes must pass the test too.
 * @param {number} length
 * @param {(index: number) => boolean} test
 */
export function firstWhere(length, test) {
  let low = 0,
    high = length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (test(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** A value that changes at some rows. @template Value */
class Changing {
  /** @type {number[]} */ rows = [];
  /** @type {Value[]} */ values = [];

  /** @param {number} row @param {Value} value */
  set(row, value) {
    this.rows.push(row);
    this.values.push(value);
  }

  /** Return the index of the last change before a row, or -1. @param {number} row */
  indexAt(row) {
    return firstWhere(this.rows.length, (index) => this.rows[index] >= row) - 1;
  }

  /** Return the row in which the value was last set, or -1. @param {number} row */
  since(row) {
    return this.rows[this.indexAt(row)] ?? -1;
  }
}

/** A count, such as the number of ready messages. @extends {Changing<number>} */
export class Level extends Changing {
  peak = 0;

  /** @param {number} row @param {number} change */
  add(row, change) {
    const value = (this.values.at(-1) ?? 0) + change;
    this.set(row, value);
    this.peak = Math.max(this.peak, value);
  }

  /** @param {number} row */
  at(row) {
    return this.values[this.indexAt(row)] ?? 0;
  }
}

/** A text, such as the name of a queue's leader. It is empty at first. @extends {Changing<string>} */
export class State extends Changing {
  /** @param {number} row */
  at(row) {
    return this.values[this.indexAt(row)] ?? "";
  }

  /** Return the first and the last row of each period in which the text is not empty. The last may be Infinity. */
  periods() {
    /** @type {number[][]} */
    const periods = [];
    this.values.forEach((value, n) => {
      if (value && !this.values[n - 1]) periods.push([this.rows[n], Infinity]);
      if (!value && this.values[n - 1]) periods[periods.length - 1][1] = this.rows[n];
    });
    return periods;
  }
}

/** One place, such as "ready", in one queue or client. It records how many copies are there, and which copies. */
export class Spot extends Level {
  /** @type {Stay[]} */ closedStays = []; // in the order in which the copies left
  /** @type {Map<number, Stay>[]} */ openStays = [new Map(), new Map()]; // requeued copies, then all other copies
  /** @type {Stay[]} */ #heads = []; // the open stays that will end first, if the broker has reported them

  /** @param {string} what @param {string} queue @param {string} client */
  constructor(what, queue, client) {
    super();
    this.what = what;
    this.queue = queue;
    this.client = client;
  }

  /**
   * Return the first stays at a moment, in the order in which they end. So the player needs no rule for priorities.
   * @param {number} row
   * @param {number} limit
   */
  stays(row, limit) {
    const { closedStays } = this,
      wanted = Math.min(limit, this.at(row)),
      found = [];
    let index = firstWhere(closedStays.length, (each) => closedStays[each].leave >= row);
    for (; index < closedStays.length && found.length < wanted; index++)
      if (closedStays[index].enter < row) found.push(closedStays[index]);
    found.push(...this.#heads.filter((stay) => stay.enter < row).slice(0, wanted - found.length));
    for (const stays of this.openStays) {
      for (const stay of stays.values()) {
        if (stay.enter >= row || found.length >= wanted) break;
        if (!this.#heads.includes(stay)) found.push(stay);
      }
    }
    return found;
  }

  /** @param {number[]} copies */
  setHeads(copies) {
    this.#heads = copies.flatMap((copy) => this.openStays[0].get(copy) ?? this.openStays[1].get(copy) ?? []);
  }

  /** @param {Stay} stay @param {number} row */
  end(stay, row) {
    stay.leave = row;
    this.closedStays.push(stay);
    for (const stays of this.openStays) stays.delete(stay.copy);
  }
}
