import type { Relation } from "../model/names.ts";
import type { NewColumn } from "./warehouse.ts";

/**
 * Gathers tables under a partitioned one, on an engine that plans a long UNION ALL slowly. The parents of one family
 * have names that differ in their last eight characters alone, and `family` is any such name. Tables go by their labels.
 */
export interface Partitions {
  /** The partitions of a family's parents, each with its parent. */
  list(family: Relation): Promise<Map<string, Relation>>;
  /** The tables of these schemas that can be attached. Two that have the same text can share a parent. */
  attachable(schemas: readonly string[]): Promise<Map<string, string>>;
  /** Adds the columns `constants`, of which the first tells the partitions apart. The parent is made if it is missing. */
  attach(table: Relation, parent: Relation, constants: readonly NewColumn[]): Promise<void>;
  /** Leaves the table as it was before `attach`. */
  detach(table: Relation, parent: Relation, constants: readonly NewColumn[]): Promise<void>;
  /** Drops the family's parents that have no partitions, and that no view reads. */
  dropEmpty(family: Relation): Promise<void>;
}
