/** What every part of the panel can reach. */

import type { JupyterFrontEnd } from '@jupyterlab/application';
import type { IEditorLanguageRegistry } from '@jupyterlab/codemirror';
import type { IRenderMime } from '@jupyterlab/rendermime';
import type { ITranslator, TranslationBundle } from '@jupyterlab/translation';
import type { ISignal } from '@lumino/signaling';
import { createContext, useContext, useEffect, useReducer } from 'react';

import type { Request } from '../api';
import type { Session } from '../chat/session';
import type { ModelStore } from '../models/store';
import type { StatusStore } from '../status';

export interface Services {
  app: JupyterFrontEnd;
  trans: TranslationBundle;
  translator: ITranslator;
  request: Request;
  status: StatusStore;
  models: ModelStore;
  languages: IEditorLanguageRegistry | null;
  typesetter: IRenderMime.ILatexTypesetter | null;
}

export const ServicesContext = createContext<Services | null>(null);
export const SessionContext = createContext<Session | null>(null);

export const useServices = (): Services => useContext(ServicesContext)!;
export const useTrans = (): TranslationBundle => useServices().trans;
export const useSession = (): Session => useContext(SessionContext)!;

/** Renders again after the signal, at most once a frame. */
export function useSignal<Sender, Args>(signal: ISignal<Sender, Args> | undefined): void {
  const [, render] = useReducer((count: number) => count + 1, 0);
  useEffect(() => {
    let frame = 0;
    const schedule = () => {
      frame ||= requestAnimationFrame(() => {
        frame = 0;
        render();
      });
    };
    signal?.connect(schedule);
    schedule();
    return () => {
      signal?.disconnect(schedule);
      cancelAnimationFrame(frame);
    };
  }, [signal]);
}
