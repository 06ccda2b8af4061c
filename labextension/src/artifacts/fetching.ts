/** Loading what the views of artifacts show. */

import type { ServerConnection } from '@jupyterlab/services';

import { about, urlOf } from '../api';
import { useSession } from '../panel/context';
import { useRoute } from '../panel/requests';

/** Each record about files in the open chat loads it again. */
export function useArtifacts<T>(route: string, query?: Record<string, string>) {
  const { path, transcript, running } = useSession();
  return useRoute<T>(about(path, route, query), { when: [transcript.filesSeq, running] });
}

export function blobUrl(settings: ServerConnection.ISettings, notebook: string, sha256: string): string {
  return urlOf(settings, about(notebook, `blobs/${encodeURIComponent(sha256)}`));
}
