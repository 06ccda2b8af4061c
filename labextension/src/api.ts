/** Requests to the server extension. */

import { URLExt } from '@jupyterlab/coreutils';
import { ServerConnection } from '@jupyterlab/services';

import type { Problem } from './wire';

export const API_PREFIX = 'openai4s/api/v1';

export type Request = <T>(method: string, route: string, body?: unknown, signal?: AbortSignal) => Promise<T>;

/** A route about one notebook or file. */
export function about(path: string, route: string, query: Record<string, string> = {}): string {
  return `${route}?${new URLSearchParams({ ...query, path })}`;
}

export function urlOf({ baseUrl }: ServerConnection.ISettings, route: string): string {
  return `${URLExt.join(baseUrl, API_PREFIX)}/${route}`;
}

/** A request that fails with the message of the server's `Problem`. */
export async function respond(
  settings: ServerConnection.ISettings,
  method: string,
  route: string,
  body?: unknown,
  signal?: AbortSignal
): Promise<Response> {
  const response = await ServerConnection.makeRequest(
    urlOf(settings, route),
    { method, signal, body: body === undefined ? undefined : JSON.stringify(body) },
    settings
  );
  if (!response.ok) {
    const problem = (await response.json().catch(() => null)) as Problem | null;
    throw new ServerConnection.ResponseError(response, problem?.message);
  }
  return response;
}

export function requester(settings: ServerConnection.ISettings): Request {
  return async <T>(method: string, route: string, body?: unknown, signal?: AbortSignal) => {
    const response = await respond(settings, method, route, body, signal);
    return (response.status === 204 ? undefined : await response.json()) as T;
  };
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
