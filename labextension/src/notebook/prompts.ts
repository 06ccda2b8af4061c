/** Has the server take the turn of each `%%agent` cell that this tab runs. */

import type { JupyterFrontEnd } from '@jupyterlab/application';
import { KernelMessage, type Kernel } from '@jupyterlab/services';
import { MessageLoop, type Message } from '@lumino/messaging';
import type { Widget } from '@lumino/widgets';

import type { Session } from '../chat/session';
import type { Accepted, PromptOffer } from '../wire';

const PROMPT_CELL = /^\s*%%agent(?!\S)/;
const OFFER: string = 'openai4s_offer';
const COMING = 'openai4s_coming_request';

export function takePromptCells(session: Session, begun: () => void): void {
  const { sessionContext } = session.context;
  const sent = new Map<string, Pick<PromptOffer, 'source' | 'cell_id'>>();

  /** The cell waits only a moment unless it is told, and the server may first have to load the agent. */
  const tellCell = (ticket: string, coming: boolean) => {
    const kernel = sessionContext.session?.kernel;
    const options = {
      msgType: COMING,
      channel: 'control',
      session: kernel?.clientId,
      content: { ticket, coming }
    };
    kernel?.sendControlMessage(KernelMessage.createMessage<never>(options as never)).dispose();
  };

  const take = async (offer: PromptOffer) => {
    tellCell(offer.ticket, true);
    const accepted = await session
      .request<Accepted | undefined>('POST', 'prompt-cells', offer)
      .finally(() => tellCell(offer.ticket, false));
    if (accepted) {
      session.choose(accepted.chat);
      begun();
    }
  };

  const hear = (_: unknown, { msg, direction }: Kernel.IAnyMessageArgs) => {
    if (direction === 'send' && msg.header.msg_type === 'execute_request') {
      const { content, metadata } = msg as KernelMessage.IExecuteRequestMsg;
      if (PROMPT_CELL.test(content.code) && typeof metadata.cellId === 'string') {
        sent.set(msg.header.msg_id, { source: content.code, cell_id: metadata.cellId });
      }
      return;
    }
    const parent = 'msg_id' in msg.parent_header ? msg.parent_header.msg_id : '';
    const cell = sent.get(parent);
    if (cell && (msg.header.msg_type === OFFER || KernelMessage.isExecuteReplyMsg(msg))) {
      sent.delete(parent);
      if ('ticket' in msg.content) {
        const ticket = String(msg.content.ticket);
        const posture = session.chat ? null : session.outbox.choices.posture;
        void session.attempt(() => take({ ...cell, ticket, chat: session.chat, posture }));
      }
    }
  };

  const listen = () => sessionContext.session?.kernel?.anyMessage.connect(hear);
  sessionContext.kernelChanged.connect(listen);
  listen();
}

/** The user may be typing in the next cell by now, and a shell shows a side panel only by activating it. */
export function showUnfocused(shell: JupyterFrontEnd.IShell, panel: Widget): void {
  if (!panel.isVisible) {
    const dropFocus = (_: unknown, message: Message) => message.type !== 'activate-request';
    MessageLoop.installMessageHook(panel, dropFocus);
    shell.activateById(panel.id);
    MessageLoop.flush();
    MessageLoop.removeMessageHook(panel, dropFocus);
  }
}
