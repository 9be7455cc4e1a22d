/** The values of Thrift's compact protocol that Parquet's headers need. A struct's keys are its field numbers. */
export type Thrift = number | boolean | string | { i64: number } | Thrift[] | ThriftStruct;

export interface ThriftStruct {
  [field: number]: Thrift | undefined;
}

function typeCode(value: Thrift | undefined): number {
  if (typeof value === "boolean") return value ? 1 : 2;
  if (typeof value === "number") return 5;
  if (typeof value === "string") return 8;
  if (Array.isArray(value)) return 9;
  return value && "i64" in value ? 6 : 12;
}

/** Writes a struct. Numbers must not be negative, and field numbers must lie at most 15 apart. */
export function encodeThrift(root: ThriftStruct): Buffer {
  const bytes: number[] = [];
  const varint = (value: number): void => {
    let rest = value;
    for (; rest >= 0x80; rest = Math.floor(rest / 0x80)) bytes.push((rest % 0x80) | 0x80);
    bytes.push(rest);
  };
  const write = (value: Thrift): void => {
    if (typeof value === "boolean") return;
    if (typeof value === "number") varint(value * 2);
    else if (typeof value === "string") {
      varint(Buffer.byteLength(value));
      bytes.push(...Buffer.from(value));
    } else if (Array.isArray(value)) {
      bytes.push((Math.min(value.length, 15) << 4) | typeCode(value[0]));
      if (value.length >= 15) varint(value.length);
      value.forEach(write);
    } else if ("i64" in value) varint(value.i64 * 2);
    else {
      let previous = 0;
      for (const [field, item] of Object.entries(value) as [string, Thrift | undefined][]) {
        if (item === undefined) continue;
        bytes.push(((Number(field) - previous) << 4) | typeCode(item));
        previous = Number(field);
        write(item);
      }
      bytes.push(0);
    }
  };
  write(root);
  return Buffer.from(bytes);
}
