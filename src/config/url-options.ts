import { suggest } from "../model/names.ts";

/** Unlike in a web form, a plus sign is no space. */
export const parametersOf = (url: string): URLSearchParams =>
  new URLSearchParams(url.split(/\?(.*)/s)[1]?.replaceAll("+", "%2B"));

const folded = (name: string): string => name.toLowerCase().replace(/[-_]/g, "");

/** The value of the first of these options that is given. Drivers differ in case, dashes and underscores, so those do not count. */
export function optionIn(parameters: URLSearchParams, ...names: string[]): string | undefined {
  const values = new Map([...parameters].map(([name, value]) => [folded(name), value]));
  return names.map((name) => values.get(folded(name))).find(Boolean);
}

/** What the URLs of one engine may carry. */
interface Options {
  /** These take effect, and an error lists them. */
  named: string[];
  /** Other drivers' names for those, and settings of other drivers that change neither the server reached nor a value. */
  tolerated: string[];
  /** The only values that an option may have. */
  values: Record<string, string[]>;
}

const words = (text: string): string[] => text.trim().split(/\s+/);

const BOOLEAN = ["true", "false"];
const UTF8 = ["utf8mb4", "utf8", "utf-8", "utf8mb3"];

const SERVER: Options = {
  named: words("user password host port connection_limit"),
  tolerated: words(`
    ssl tls sslmode sslrootcert sslca sslcert sslkey sslpassword sslaccept useSSL requireSSL verifyServerCertificate
    channel_binding connect_timeout socket_timeout login_timeout pool_timeout timeout pool max_idle_connection_lifetime
    max_connection_lifetime statement_cache_size tcpKeepAlive reconnect`),
  values: { sslaccept: ["strict", "accept_invalid_certs"], verifyServerCertificate: BOOLEAN },
};

const POSTGRES: Options = {
  named: [
    ...SERVER.named,
    ...words("dbname schema options application_name sslmode sslrootcert sslcert sslkey sslpassword channel_binding"),
  ],
  tolerated: [
    ...SERVER.tolerated,
    ...words(`
      currentSchema search_path fallback_application_name client_encoding encoding sslnegotiation sslsni sslcompression
      uselibpqcompat gssencmode target_session_attrs load_balance_hosts keepalives keepalives_idle keepalives_interval
      keepalives_count tcp_user_timeout statement_timeout query_timeout lock_timeout idle_in_transaction_session_timeout
      pgbouncer supa workaround pool_max_conns pool_min_conns prepareThreshold prepared_statements reWriteBatchedInserts
      defaultRowFetchSize stringtype`),
  ],
  values: { ...SERVER.values, gssencmode: ["disable", "prefer"], target_session_attrs: ["any", "prefer-standby"] },
};

const OPTIONS: Record<string, Options> = {
  postgres: POSTGRES,
  redshift: {
    ...POSTGRES,
    named: [...POSTGRES.named, ...words("s3 region iam_role auth cluster workgroup")],
    values: { ...POSTGRES.values, auth: ["password", "iam"] },
  },
  mysql: {
    named: [...SERVER.named, ...words("socket database ssl-mode ssl-ca ssl-cert ssl-key ssl-password")],
    tolerated: [
      ...SERVER.tolerated,
      ...words(`
        socketPath unix_socket localSocket charset characterEncoding encoding useUnicode timezone serverTimezone
        connectionTimeZone useLegacyDatetimeCode parseTime loc dateStrings zeroDateTimeBehavior tinyInt1isBit
        supportBigNumbers bigNumberStrings decimalNumbers allowPublicKeyRetrieval autoReconnect allowMultiQueries
        multipleStatements rewriteBatchedStatements cachePrepStmts useServerPrepStmts interpolateParams readTimeout
        writeTimeout waitForConnections queueLimit`),
    ],
    // Another character set is how applications read UTF-8 out of a latin1 column, which would arrive garbled here.
    values: {
      ...SERVER.values,
      charset: UTF8,
      characterEncoding: UTF8,
      encoding: UTF8,
      allowPublicKeyRetrieval: ["true"],
    },
  },
};

/** The options that name the schemas in which a PostgreSQL source's tables are looked for, the first as it is spelled. */
export const SCHEMA_OPTIONS = ["schema", "currentSchema", "search_path"] as const;

/** What is wrong with the options in the URL of a database server. It repeats no value: any may be a secret. */
export function optionProblem(engine: string, url: string): string | undefined {
  const { named, tolerated, values } = OPTIONS[engine] as Options;
  const known = [...named, ...tolerated].map(folded);
  let afterPassword = false;
  for (const [name, value] of parametersOf(url)) {
    if (!known.includes(folded(name))) {
      const valid = `The options are ${named.join(", ")}.`;
      if (afterPassword && !(value && /^[a-z_-]+$/i.test(name)))
        return `what comes after the password is no option. Write an & in a password as %26. ${valid}`;
      const hint = suggest(name, named);
      return `"${name}" is no option of this URL.${hint.includes("Did you mean") ? hint : ""} ${valid}`;
    }
    const allowed = Object.entries(values).find(([option]) => folded(option) === folded(name))?.[1];
    if (allowed && !allowed.includes(value.toLowerCase()))
      return `kakehi cannot do what the URL's "${name}" asks. Leave it out, or set it to ${allowed.join(" or ")}.`;
    afterPassword ||= folded(name).endsWith("password");
  }
  return undefined;
}
