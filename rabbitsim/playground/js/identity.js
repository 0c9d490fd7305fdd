// Follows a part from one version of the scenario to the next. An id is a name, or a position in a list, so it changes
// when the part is renamed, or when an earlier item of its list is deleted.
import { isListed, sectionOf, TOP_LEVEL } from "./types.js";

/** @import { Parts } from "./types.js" */

/**
 * Return a part's id after one change, or "" if the part is gone.
 * @param {string} id @param {Parts} before @param {Parts} after
 */
export function idAfter(id, before, after) {
  if (id === TOP_LEVEL || !(id in before) || (id in after && !isListed(id))) return id;
  /** @param {Parts} parts */
  const siblings = (parts) => Object.keys(parts).filter((each) => sectionOf(each) === sectionOf(id));
  const [old, now] = [before, after].map(siblings);
  if (!isListed(id)) {
    const inItsPlace = now[old.indexOf(id)];
    return old.length === now.length && !(inItsPlace in before) ? inItsPlace : "";
  }
  if (old.length === now.length) return id;
  const values = JSON.stringify(before[id].values);
  /** @param {Parts} parts */
  const equals = (parts) => siblings(parts).filter((each) => JSON.stringify(parts[each].values) === values);
  return equals(after)[equals(before).indexOf(id)] ?? "";
}
