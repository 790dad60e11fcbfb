/** How to reach one MCP server. */
export type ServerAddress =
  | { transport: "stdio"; command: string; args: string[]; env: Record<string, string>; cwd?: string }
  | RemoteAddress;

export interface RemoteAddress {
  transport: "http" | "sse";
  url: string;
  headers: Record<string, string>;
  /** For a server that does not let a client register itself, or does not say which scope it wants. */
  oauth?: { clientId?: string; clientSecret?: string; callbackPort?: number; scope?: string };
}

/** In plank's home. It holds the tokens of sign-ins. */
export const MCP_LOGINS_FOLDER = "mcp-logins";

export interface ServerEntry {
  name: string;
  address: ServerAddress;
  /** Whether `${VAR}` in it stands for a variable. An editor sends finished values. */
  expands: boolean;
}
