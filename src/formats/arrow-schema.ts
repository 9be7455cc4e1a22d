import { ByteBuffer } from "flatbuffers";

/** From Arrow's Schema.fbs and Message.fbs: the numbers of the fields that lead to a duration's unit. */
const [MESSAGE_HEADER, SCHEMA_FIELDS, FIELD_NAME, FIELD_TYPE_CODE, FIELD_TYPE, DURATION_UNIT] = [2, 1, 0, 2, 3, 0];
const DURATION = 18;
const MILLISECOND = 1;

/**
 * By column, the nanoseconds in one unit of each duration. Parquet has no such type, so Arrow, pandas and Polars write
 * bare integers, and put their own schema beside them as `ARROW:schema`.
 */
export function durationsIn(base64: string): Map<string, number> {
  const bytes = Buffer.from(base64, "base64");
  // The message's length stands in front, and since Arrow 0.15 a marker in front of that.
  const buffer = new ByteBuffer(bytes.subarray(bytes.length >= 4 && bytes.readInt32LE(0) === -1 ? 8 : 4));
  const place = (table: number, field: number): number | undefined => {
    const offset = buffer.__offset(table, 4 + 2 * field);
    return offset ? table + offset : undefined;
  };
  const header = place(buffer.__indirect(0), MESSAGE_HEADER);
  const fields = header && place(buffer.__indirect(header), SCHEMA_FIELDS);
  const durations = new Map<string, number>();
  for (let index = 0; fields && index < Math.min(buffer.__vector_len(fields), bytes.length); index++) {
    const field = buffer.__indirect(buffer.__vector(fields) + 4 * index);
    const [name, code, type] = [FIELD_NAME, FIELD_TYPE_CODE, FIELD_TYPE].map((each) => place(field, each));
    if (!name || !code || !type || buffer.readUint8(code) !== DURATION) continue;
    const unit = place(buffer.__indirect(type), DURATION_UNIT);
    durations.set(buffer.__string(name) as string, 1000 ** (3 - (unit ? buffer.readInt16(unit) : MILLISECOND)));
  }
  return durations;
}
