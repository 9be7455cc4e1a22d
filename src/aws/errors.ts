import { type ErrorCode, KakehiError, messageOf } from "../errors.ts";

const FIXES: [RegExp, (action: string) => string][] = [
  [
    /AccessDenied|Forbidden|Unauthorized/,
    (action) => `Allow ${action} on it for the AWS identity that kakehi runs as.`,
  ],
  [
    /ExpiredToken|TokenRefreshRequired|expired/i,
    () => "The AWS credentials have expired. Renew them, as with `aws sso login`.",
  ],
  [
    /CredentialsProviderError/,
    () => "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or give the machine a role.",
  ],
  [/InvalidAccessKeyId|SignatureDoesNotMatch|InvalidClientTokenId|InvalidToken/, () => "Check the AWS credentials."],
  [/NoSuchBucket/, () => "Check the bucket's name."],
  [
    /Region is missing|PermanentRedirect|AuthorizationHeaderMalformed/,
    () => "Set the warehouse's `region`, or AWS_REGION.",
  ],
];

/** Words the failure of an AWS call. The SDK has already tried again where that helps. */
export function awsError(cause: unknown, action: string, resource: string, code: ErrorCode): KakehiError {
  const name = cause instanceof Error && cause.name !== "Error" ? `${cause.name}: ` : "";
  const text = `${name}${messageOf(cause)}`.replace(/\.$/, "");
  const fix = FIXES.find(([pattern]) => pattern.test(text))?.[1](action);
  return new KakehiError(
    code,
    `${action} failed on ${resource} (${text}). ${fix ?? "Check the network and the endpoint."}`,
    {
      cause,
      transient: !fix,
    },
  );
}
