import type { Readable } from "node:stream";
import type * as s3 from "@aws-sdk/client-s3";
import { awsError } from "./errors.ts";
import { quietSdk } from "./sdk.ts";

export interface StoredObject {
  /** Relative to the prefix. */
  key: string;
  size: number;
  changed: Date;
  etag: string;
}

/** The objects under `s3://bucket/prefix`. The SDK is loaded at first use, and finds its own credentials and endpoint. */
export class Bucket {
  private readonly name: string;
  private readonly prefix: string;
  private readonly region: string | undefined;
  private readonly signal: AbortSignal;
  private opened: Promise<[typeof s3, s3.S3Client]> | undefined;

  constructor(url: string, region: string | undefined, signal: AbortSignal) {
    const [name, ...path] = url.slice("s3://".length).split("/").filter(Boolean);
    this.name = name as string;
    this.prefix = path.map((step) => `${step}/`).join("");
    this.region = region;
    this.signal = signal;
  }

  url(key: string): string {
    return `s3://${this.name}/${this.prefix}${key}`;
  }

  private async open(): Promise<[typeof s3, s3.S3Client]> {
    quietSdk();
    const sdk = await import("@aws-sdk/client-s3");
    const { AWS_ENDPOINT_URL, AWS_ENDPOINT_URL_S3 } = process.env;
    const client = new sdk.S3Client({
      region: this.region,
      followRegionRedirects: true,
      // Other S3 servers seldom have a host name for each bucket.
      forcePathStyle: Boolean(AWS_ENDPOINT_URL ?? AWS_ENDPOINT_URL_S3),
      maxAttempts: 5,
      requestHandler: { connectionTimeout: 10_000, socketTimeout: 60_000 },
    });
    return [sdk, client];
  }

  private async call<T>(
    action: string,
    key: string,
    send: (sdk: typeof s3, client: s3.S3Client) => Promise<T>,
  ): Promise<T> {
    this.opened ??= this.open();
    try {
      return await send(...(await this.opened));
    } catch (error) {
      // Cleaning up goes on after an abort, so only a failure is put down to it.
      this.signal.throwIfAborted();
      throw awsError(error, `s3:${action}`, this.url(key), "storage");
    }
  }

  async put(key: string, body: Buffer): Promise<void> {
    const input = { Bucket: this.name, Key: this.prefix + key, Body: body };
    await this.call("PutObject", key, (sdk, client) =>
      client.send(new sdk.PutObjectCommand(input), { abortSignal: this.signal }),
    );
  }

  /** Undefined where there is no such object. With `etag`, also where it has changed since it was listed. */
  stream(key: string, etag?: string): Promise<Readable | undefined> {
    const input = { Bucket: this.name, Key: this.prefix + key, IfMatch: etag };
    return this.call("GetObject", key, (sdk, client) =>
      client.send(new sdk.GetObjectCommand(input), { abortSignal: this.signal }).then(
        ({ Body }) => Body as Readable,
        (error) => (["NoSuchKey", "PreconditionFailed"].includes(error.name) ? undefined : Promise.reject(error)),
      ),
    );
  }

  /** The objects whose key starts with `start`. With `shallow`, only those with no further slash, and the folders. */
  list(start: string, shallow = false): Promise<{ objects: StoredObject[]; folders: string[] }> {
    const input = { Bucket: this.name, Prefix: this.prefix + start, Delimiter: shallow ? "/" : undefined };
    return this.call("ListBucket", start, async (sdk, client) => {
      const found = { objects: [] as StoredObject[], folders: [] as string[] };
      for await (const { Contents = [], CommonPrefixes = [] } of sdk.paginateListObjectsV2({ client }, input)) {
        for (const { Key = "", Size = 0, LastModified = new Date(0), ETag = "" } of Contents) {
          found.objects.push({ key: Key.slice(this.prefix.length), size: Size, changed: LastModified, etag: ETag });
        }
        for (const { Prefix = "" } of CommonPrefixes) found.folders.push(Prefix.slice(this.prefix.length, -1));
      }
      return found;
    });
  }

  async remove(keys: readonly string[]): Promise<void> {
    for (let at = 0; at < keys.length; at += 1000) {
      const Objects = keys.slice(at, at + 1000).map((key) => ({ Key: this.prefix + key }));
      await this.call("DeleteObject", keys[at] as string, async (sdk, client) => {
        const { Errors } = await client.send(
          new sdk.DeleteObjectsCommand({ Bucket: this.name, Delete: { Objects, Quiet: true } }),
        );
        if (Errors?.[0]) throw new Error(`${Errors[0].Code}: ${Errors[0].Message}`);
      });
    }
  }

  async removeFolder(folder: string): Promise<void> {
    await this.remove((await this.list(`${folder}/`)).objects.map(({ key }) => key));
  }
}
