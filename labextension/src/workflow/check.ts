/** Has the server check a workflow's text. The rules are the server's, so that every host agrees on them. */

import { about, messageOf } from '../api';
import type { Services } from '../panel/context';
import type { Fault, WorkflowCheck, WorkflowDraft } from '../wire';
import { parse, serialize } from './document';

export const CHECK_DELAY_MS = 150;
export const MOST_FAULTS = 100;
export const NOTHING_FOUND: WorkflowCheck = { faults: [], warnings: [], lacks: [], harnesses: [] };

export function checkText(request: Services['request'], path: string, text: string): Promise<WorkflowCheck> {
  const body: WorkflowDraft = { text: text.trim() ? text : serialize(parse('')), bindings: [] };
  return request<WorkflowCheck>('POST', about(path, 'workflows/check'), body).catch((error: unknown) => ({
    ...NOTHING_FOUND,
    warnings: [{ place: [], message: messageOf(error) }]
  }));
}

/** With what must be rebound. */
export function warningsOf({ warnings, lacks }: WorkflowCheck): Fault[] {
  const placeOf = (agent: string | null, key: string) => (agent ? ['agents', agent, key] : [key]);
  return [...warnings, ...lacks.map(({ agent, key, message }) => ({ place: placeOf(agent, key), message }))];
}
