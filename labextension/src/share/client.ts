/** One notebook's share routes. */

import { PathExt } from '@jupyterlab/coreutils';
import { ServerConnection } from '@jupyterlab/services';
import type { TranslationBundle } from '@jupyterlab/translation';

import { about, requester, respond } from '../api';
import { download } from '../download';
import type { Pushed, PushRequest, SharePreview, ShareRequest, ShareState } from '../wire';

export class ShareClient {
  constructor(
    private settings: ServerConnection.ISettings,
    readonly path: string,
    readonly trans: TranslationBundle
  ) {}

  async preview(): Promise<SharePreview> {
    try {
      return await this.ask<SharePreview>('GET', '/preview');
    } catch (error) {
      // Our own errors are JSON, and Jupyter's page for an unknown address is not.
      const response = error instanceof ServerConnection.ResponseError ? error.response : null;
      if (response?.status === 404 && !response.headers.get('content-type')?.includes('json')) {
        throw new Error(this.trans.__('The server extension openai4s_jupyter is not enabled.'));
      }
      throw error;
    }
  }

  start = (request: ShareRequest) => this.ask<ShareState>('POST', '', request);
  state = () => this.ask<ShareState>('GET', '');
  stop = () => this.ask<ShareState>('DELETE', '');
  push = (request: PushRequest) => this.ask<Pushed>('POST', '/push', request);

  async download(folder: string): Promise<void> {
    const response = await respond(this.settings, 'GET', this.route('/zip'));
    await download(response, `${PathExt.basename(folder.trim())}.zip`);
  }

  private ask<T>(method: string, part: string, body?: unknown): Promise<T> {
    return requester(this.settings)<T>(method, this.route(part), body);
  }

  private route(part: string): string {
    return about(this.path, `share${part}`);
  }
}
