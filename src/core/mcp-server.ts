/** How to reach one MCP server. */
export type ServerAddress =
  | { transport: "stdio"; command: string; args: string[]; env: Record<string, string>; cwd?: string }
  | { transport: "http" | "sse"; url: string; headers: Record<string, string> };

export interface ServerEntry {
  name: string;
  address: ServerAddress;
  /** Whether `${VAR}` in it stands for a variable. An editor sends finished values. */
  expands: boolean;
}
