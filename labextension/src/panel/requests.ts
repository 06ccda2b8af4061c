/** React's view of requests: what a view loads, and what a button attempts. */

import { useEffect, useRef, useState, type DependencyList } from 'react';

import { messageOf } from '../api';
import { useServices } from './context';

const POLL_MS = 2000;

interface Loading<T> {
  /** Each change of these loads it again. The old value shows meanwhile. */
  when?: DependencyList;
  /** A pause before loading, so that typing sends few requests. */
  delayMs?: number;
  /** It is loaded again and again for as long as this says so. */
  repeats?: (value: T) => boolean;
}

/** `subject` names what is loaded, so that nothing shows under another's name. With `null` nothing is. */
export function useLoaded<T>(
  subject: string | null,
  load: (subject: string) => Promise<T>,
  { when = [], delayMs = 0, repeats }: Loading<T> = {}
) {
  const [loaded, setLoaded] = useState<{ subject: string | null; value?: T; error?: string }>();
  const [revision, setRevision] = useState(0);
  const latest = useRef({ load, repeats });
  latest.current = { load, repeats };
  useEffect(() => {
    if (subject === null) {
      return;
    }
    let wanted = true;
    let timer = 0;
    const run = async (isRepeat: boolean) => {
      let again = isRepeat;
      try {
        if (!isRepeat || !document.hidden) {
          const value = await latest.current.load(subject);
          again = !!latest.current.repeats?.(value);
          setLoaded(old => (wanted ? { subject, value } : old));
        }
      } catch (failure) {
        const error = messageOf(failure);
        setLoaded(old => (wanted ? { ...(old?.subject === subject ? old : { subject }), error } : old));
      }
      if (wanted && again) {
        timer = window.setTimeout(() => void run(true), POLL_MS);
      }
    };
    timer = window.setTimeout(() => void run(false), delayMs);
    return () => {
      wanted = false;
      window.clearTimeout(timer);
    };
    // eslint-disable-next-line react-hooks/exhaustive-deps -- the caller's own list
  }, [subject, revision, delayMs, ...when]);
  const { value, error } = (subject === null || loaded?.subject === subject ? loaded : null) ?? {};
  return {
    value,
    error,
    reload: () => setRevision(revision => revision + 1),
    set: (value: T) => setLoaded({ subject, value })
  };
}

export function useRoute<T>(route: string | null, loading?: Loading<T>) {
  const { request } = useServices();
  return useLoaded(route, route => request<T>('GET', route), loading);
}

export interface Attempt<T> {
  busy: boolean;
  progress?: string;
  result?: T;
  error?: string;
  run: (work: (onProgress: (message: string) => void) => Promise<T>) => Promise<void>;
  /** Forgets how the last one ended. */
  clear: () => void;
}

export function useAttempt<T = unknown>(): Attempt<T> {
  const [state, setState] = useState<Omit<Attempt<T>, 'run' | 'clear'>>({ busy: false });
  const run: Attempt<T>['run'] = async work => {
    setState({ busy: true });
    try {
      setState({ busy: false, result: await work(progress => setState({ busy: true, progress })) });
    } catch (error) {
      setState({ busy: false, error: messageOf(error) });
    }
  };
  return { ...state, run, clear: () => setState(state => (state.busy ? state : { busy: false })) };
}
