// The package ships no types.
declare module "saxen" {
  export class Parser {
    on(event: "openTag", handler: (name: string, attributes: () => Record<string, string>) => void): void;
    on(event: "closeTag" | "text" | "cdata", handler: (text: string) => void): void;
    write(chunk: string): void;
    end(): void;
  }
}
