export const sum = <T>(list: Iterable<T>, of: (item: T) => number) => [...list].reduce((total, item) => total + of(item), 0);

export const maxOf = <T>(list: Iterable<T>, of: (item: T) => number) => [...list].reduce((top, item) => Math.max(top, of(item)), 0);

/** groupBy is Map.groupBy, which Node 20 lacks. */
export function groupBy<T, K>(list: T[], keyOf: (item: T) => K) {
  const groups = new Map<K, T[]>();
  for (const item of list) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return groups;
}
