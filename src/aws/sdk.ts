/** The SDK otherwise prints a notice about Node 20 on every run, which users can do nothing about here. */
export function quietSdk(): void {
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";
}
