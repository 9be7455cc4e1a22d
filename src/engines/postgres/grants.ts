import { quoteName } from "../dialect.ts";
import type { Session } from "./session.ts";

/** The grants that the session's user lacks to create `schemas` and to write in them, as sentences with the SQL. */
export async function missingGrants(
  session: Session,
  schemas: readonly string[],
  literal: (text: string) => string,
): Promise<string[]> {
  const [[user, database, creates] = []] = await session.rows(
    "SELECT current_user, current_database(), has_database_privilege(current_database(), 'CREATE')",
  );
  const present = await session.rows(
    `SELECT nspname, has_schema_privilege(nspname, 'CREATE') AND has_schema_privilege(nspname, 'USAGE')
     FROM pg_namespace WHERE nspname IN (${schemas.map(literal).join(", ")}) ORDER BY 1`,
  );
  const to = `TO ${quoteName(user as string)}`;
  const absent = [...new Set(schemas)].filter((schema) => !present.some(([name]) => name === schema));
  return [
    ...(absent.length > 0 && creates !== "t"
      ? [
          `${user} may not create the schemas ${absent.join(", ")}. Have them made, or run: GRANT CREATE ON DATABASE ${quoteName(database as string)} ${to}`,
        ]
      : []),
    ...present
      .filter(([, allowed]) => allowed !== "t")
      .map(
        ([name]) =>
          `${user} may not create tables in ${name}. Run: GRANT USAGE, CREATE ON SCHEMA ${quoteName(name as string)} ${to}`,
      ),
  ];
}
