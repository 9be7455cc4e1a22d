import { awsError } from "../../aws/errors.ts";
import { quietSdk } from "../../aws/sdk.ts";
import { optionIn, parametersOf } from "../../config/url-options.ts";
import { KakehiError } from "../../errors.ts";
import { type PoolOptions, parseUrl } from "../postgres/pool.ts";
import type { WarehouseOptions } from "../warehouse.ts";

/** The warehouse block, with what its URL and its host name tell. */
export interface Settings {
  s3: string;
  /** The bucket's Region, where it is known, and whether that is another than the cluster's. */
  region: string | undefined;
  remoteBucket: boolean;
  iamRole: string | undefined;
  /** Tells this database from others that may share the bucket. */
  identity: string;
  credentials: PoolOptions["credentials"];
}

interface Cluster {
  cluster?: string;
  workgroup?: string;
  region?: string;
  database?: string;
  user?: string;
}

/** Well within the fifteen minutes that temporary credentials last. They are only needed to connect. */
const RENEW_MS = 5 * 60_000;

async function fetchCredentials({
  cluster,
  workgroup,
  region,
  database,
  user,
}: Cluster): Promise<{ user: string; password: string }> {
  quietSdk();
  const config = { region, requestHandler: { connectionTimeout: 10_000, socketTimeout: 30_000 } };
  const action = workgroup
    ? "redshift-serverless:GetCredentials"
    : `redshift:GetClusterCredentials${user ? "" : "WithIAM"}`;
  try {
    if (workgroup) {
      const { RedshiftServerless } = await import("@aws-sdk/client-redshift-serverless");
      const { dbUser = "", dbPassword = "" } = await new RedshiftServerless(config).getCredentials({
        workgroupName: workgroup,
        dbName: database,
      });
      return { user: dbUser, password: dbPassword };
    }
    const api = new (await import("@aws-sdk/client-redshift")).Redshift(config);
    const request = { ClusterIdentifier: cluster, DbName: database };
    const { DbUser = "", DbPassword = "" } = await (user
      ? api.getClusterCredentials({ ...request, DbUser: user })
      : api.getClusterCredentialsWithIAM(request));
    return { user: DbUser, password: DbPassword };
  } catch (error) {
    throw awsError(error, action, (workgroup ?? cluster) as string, "unreachable");
  }
}

function renewing(cluster: Cluster): PoolOptions["credentials"] {
  if (!cluster.cluster && !cluster.workgroup) {
    throw new KakehiError(
      "config",
      "`auth: iam` cannot tell the cluster from this host name. Add ?cluster=ID or ?workgroup=NAME to the URL.",
    );
  }
  let held: { credentials: ReturnType<typeof fetchCredentials>; until: number } | undefined;
  return () => {
    if (!held || Date.now() > held.until) {
      held = { credentials: fetchCredentials(cluster), until: Date.now() + RENEW_MS };
      held.credentials.catch(() => {
        held = undefined;
      });
    }
    return held.credentials;
  };
}

export function settingsOf(options: WarehouseOptions): Settings {
  const parameter = (name: string): string | undefined => optionIn(parametersOf(options.url), name);
  const { host = "", database, user } = parseUrl(options.url);
  const [, name, ownRegion, serverless] =
    /^([^.]+)\.[^.]+\.([a-z\d-]+)\.redshift(-serverless)?\.amazonaws\.com/.exec(host) ?? [];
  const region = options.region ?? parameter("region") ?? ownRegion;
  const cluster = {
    cluster: parameter("cluster") ?? (serverless ? undefined : name),
    workgroup: parameter("workgroup") ?? (serverless ? name : undefined),
    region: ownRegion ?? region,
    database,
    user: user || undefined,
  };
  return {
    s3: (options.s3 ?? parameter("s3")) as string,
    region,
    remoteBucket: region !== ownRegion,
    iamRole: options.iam_role ?? parameter("iam_role"),
    identity: `${host}/${database}/${options.schemas.state}`,
    credentials: (options.auth ?? parameter("auth")?.toLowerCase()) === "iam" ? renewing(cluster) : undefined,
  };
}
