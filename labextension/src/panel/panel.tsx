/** The panel's frame: its header, and the chat or the settings below. */

import { PathExt } from '@jupyterlab/coreutils';
import { addIcon, closeIcon, folderIcon, settingsIcon } from '@jupyterlab/ui-components';
import React, { useEffect, useState } from 'react';

import type { Session } from '../chat/session';
import { Artifacts } from '../artifacts/list';
import { Jobs } from '../jobs/list';
import { RunPanel } from '../workflow/run';
import { ChatList, ChatSwitcher, RunningChat } from './chats';
import { Composer } from './composer';
import { SessionContext, useServices, useSignal } from './context';
import { IconButton, Notice } from './controls';
import { Conversation } from './conversation';
import { Gauges } from './meter';
import { Settings } from './settings';
import { Troubles } from './troubles';

export function Panel({ session }: { session: Session | null }) {
  const { trans, status, models } = useServices();
  const [view, setView] = useState<'chat' | 'settings' | 'artifacts'>('chat');
  const inSettings = view === 'settings';
  const { connected, revealed } = session ?? {};
  useSignal(session?.changed);
  useSignal(status.changed);
  useSignal(models.changed);
  useEffect(() => session?.show(), [session]);
  useEffect(() => {
    const showChat = () => setView('chat');
    session?.inputWanted.connect(showChat);
    return () => void session?.inputWanted.disconnect(showChat);
  }, [session]);
  useEffect(() => setView('chat'), [revealed]);
  useEffect(() => {
    if (!status.disabled) {
      void status.refresh();
      void models.refresh();
    }
  }, [status, models, connected]);

  if (status.disabled) {
    return (
      <div className="oa-welcome">
        <Notice level="error">
          <strong>{trans.__('The openai4s_jupyter server extension is disabled.')}</strong>
          <p>{trans.__('Run this, then restart JupyterLab:')}</p>
          <pre className="oa-code">jupyter server extension enable openai4s_jupyter</pre>
        </Notice>
      </div>
    );
  }
  const toggle = (other: typeof view) => setView(view === other ? 'chat' : other);
  const title = inSettings
    ? trans.__('Agent settings')
    : session
      ? PathExt.basename(session.path)
      : trans.__('Agent');
  return (
    <SessionContext.Provider value={session}>
      <div className="oa-header">
        <h2 title={session?.path}>{title}</h2>
        {session && !inSettings && (
          <IconButton
            icon={addIcon}
            label={trans.__('New chat')}
            onClick={() => {
              session.choose(null);
              session.inputWanted.emit();
            }}
          />
        )}
        {session && !inSettings && (
          <IconButton
            icon={folderIcon}
            label={trans.__('Artifacts')}
            pressed={view === 'artifacts'}
            onClick={() => toggle('artifacts')}
          />
        )}
        <IconButton
          icon={inSettings ? closeIcon : settingsIcon}
          label={inSettings ? trans.__('Close settings') : trans.__('Agent settings')}
          onClick={() => toggle('settings')}
        />
      </div>
      {status.error && !status.current && <Notice level="error">{status.error}</Notice>}
      {inSettings ? (
        <Settings onClose={() => setView('chat')} />
      ) : session && view === 'artifacts' ? (
        <Artifacts key={session.path} onClose={() => setView('chat')} />
      ) : session?.listsChats ? (
        <ChatList />
      ) : session ? (
        <React.Fragment key={session.views[0]?.id}>
          <ChatSwitcher />
          <Conversation key={session.chat} />
          <Jobs />
          <RunPanel />
          {!session.running && <RunningChat />}
          <Troubles />
          <Gauges />
          <Composer onManageModels={() => setView('settings')} />
        </React.Fragment>
      ) : (
        <div className="oa-welcome">
          <h3>{trans.__('No notebook is open')}</h3>
          <p>{trans.__('Open or create a notebook, and the agent will work in it.')}</p>
        </div>
      )}
      {session && (view !== 'chat' || session.listsChats) && (
        <>
          <Troubles />
          <RunningChat />
        </>
      )}
    </SessionContext.Provider>
  );
}
