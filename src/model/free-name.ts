/** Takes `name` if it is free in any letter case, else `longer`, else that with a number. `taken` is in lower case. */
export function freeName(name: string, taken: Set<string>, longer = name): string {
  let free = taken.has(name.toLowerCase()) ? longer : name;
  for (let number = 2; taken.has(free.toLowerCase()); number++) free = `${longer}_${number}`;
  taken.add(free.toLowerCase());
  return free;
}
