/** What the browser keeps across reloads: unsent messages, the chosen chat and half-filled forms. */

import { PageConfig } from '@jupyterlab/coreutils';
import { useReducer } from 'react';

/** A prompt whose request got no answer. It may have arrived. */
export interface Unconfirmed {
  id: string;
  chat: string | null;
  text: string;
  /** The size of each, by which it is known. */
  images: number[];
  instead_of: number | null;
}

/** It outlasts the tab. */
export interface Remembered {
  text?: string;
  unconfirmed?: Unconfirmed[];
  /** `null` is a new chat. Without a choice, the latest is shown. */
  chat?: string | null;
}

const inPage = new Map<string, unknown>();

function read<T>(storage: 'localStorage' | 'sessionStorage', key: string): T | undefined {
  try {
    return (JSON.parse(window[storage].getItem(fullKey(key)) ?? 'null') as T | null) ?? undefined;
  } catch {
    return undefined;
  }
}

function write(storage: 'localStorage' | 'sessionStorage', key: string, json: string | undefined): void {
  try {
    // If there is no room for the new value, the old one must not come back.
    window[storage].removeItem(fullKey(key));
    if (json) {
      window[storage].setItem(fullKey(key), json);
    }
  } catch (error) {
    console.warn('This will not survive a reload', error);
  }
}

function fullKey(key: string): string {
  return `openai4s:${PageConfig.getBaseUrl()}:${PageConfig.getOption('serverRoot')}:${key}`;
}

export function recall(path: string): Remembered {
  return read<Remembered>('localStorage', path) ?? {};
}

export function remember(path: string, change: Remembered): void {
  const all = { ...recall(path), ...change };
  const isEmpty = !all.text && !all.unconfirmed?.length && all.chat === undefined;
  write('localStorage', path, isEmpty ? undefined : JSON.stringify(all));
}

/** A path is a key too, and never has two slashes in a row. */
export const keyOf = (kind: string, path: string): string => `${kind}//${path}`;

export function kept<T>(key: string): T | undefined {
  if (!inPage.has(key)) {
    inPage.set(key, read('sessionStorage', key));
  }
  return inPage.get(key) as T | undefined;
}

/**
 * In the tab's own storage, where bulky things cannot crowd out anyone's message. The fields named in
 * `secrets`, and the password and query of a `url`, last only as long as the page. `null` forgets.
 */
export function keep(key: string, value: unknown, secrets: string[] = []): void {
  inPage.set(key, value ?? undefined);
  const withoutSecrets = (name: string, field: unknown) =>
    secrets.includes(name)
      ? undefined
      : name === 'url'
        ? String(field).replace(/(\/\/).*@|\?.*/g, '$1')
        : field;
  write('sessionStorage', key, value === null ? undefined : JSON.stringify(value, withoutSecrets));
}

/** State that outlives its component, and a reload. It is `null` until it is set. */
export function useKept<T>(key: string, secrets?: (keyof T & string)[]) {
  const [, render] = useReducer((count: number) => count + 1, 0);
  const set = (value: T | null) => {
    keep(key, value, secrets);
    render();
  };
  return [kept<T>(key) ?? null, set] as const;
}
