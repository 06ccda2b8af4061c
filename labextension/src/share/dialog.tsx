/** The Share dialog: the choices, then progress, then the report. */

import { PathExt } from '@jupyterlab/coreutils';
import React, { useEffect, useId, useRef, useState } from 'react';

import { messageOf } from '../api';
import { ActionButton, Failure } from '../panel/controls';
import { useAttempt, useLoaded } from '../panel/requests';
import type { SharePreview, ShareRequest, ShareState } from '../wire';
import { Choices, Confirmations } from './choices';
import type { ShareClient } from './client';
import { Publish } from './publish';
import { Report } from './report';

const POLL_MS = 250;

interface Props {
  client: ShareClient;
  onClose: () => void;
}

export function ShareDialog({ client, onClose }: Props) {
  const { trans } = client;
  const dialog = useRef<HTMLDialogElement>(null);
  const title = useId();
  const { value: preview, error } = useLoaded(client.path, () => client.preview());
  useEffect(() => dialog.current!.showModal(), []);
  const close = <ActionButton onClick={() => dialog.current!.close()}>{trans.__('Close')}</ActionButton>;
  return (
    <dialog
      ref={dialog}
      className="oa-panel oa-share"
      aria-labelledby={title}
      onClose={onClose}
      data-lm-suppress-shortcuts
      data-jp-suppress-context-menu
    >
      <h2 id={title} tabIndex={-1}>
        {trans.__('Share %1', PathExt.basename(client.path))}
      </h2>
      {preview ? (
        <Steps client={client} preview={preview} close={close} />
      ) : (
        <Page error={error} actions={close}>
          {!error && <progress aria-label={trans.__('Reading the notebook')} />}
        </Page>
      )}
    </dialog>
  );
}

function Page(props: React.PropsWithChildren<{ error?: string; actions: React.ReactNode }>) {
  return (
    <>
      <div className="oa-share-body">{props.children}</div>
      <Failure error={props.error} />
      <footer className="oa-actions">{props.actions}</footer>
    </>
  );
}

function Steps({
  client,
  preview,
  close
}: {
  client: ShareClient;
  preview: SharePreview;
  close: React.ReactNode;
}) {
  const { trans } = client;
  const [state, setState] = useState<ShareState | null>(preview.latest);
  const [request, setRequest] = useState<ShareRequest>(
    state?.request ?? {
      folder: preview.folder,
      minimal: false,
      transcript: true,
      environment: 'new',
      confirmed: [],
      kernel: null
    }
  );
  const { busy, error, run } = useAttempt();
  const change = (changes: Partial<ShareRequest>) => setRequest({ ...request, ...changes });
  const start = () => run(() => client.start(request).then(setState));

  useEffect(() => {
    if (!state?.running || busy) {
      return;
    }
    let wanted = true;
    const timer = setTimeout(() => {
      void client
        .state()
        .catch((reason: unknown) => ({ ...state, running: false, error: messageOf(reason) }))
        .then(next => wanted && setState(next));
    }, POLL_MS);
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [client, state, busy]);

  // The button that was pressed is gone, and the focus with it.
  const step = state?.running ? 'progress' : state?.report ? 'report' : 'choices';
  useEffect(() => document.querySelector<HTMLElement>('.oa-share h2')?.focus(), [step]);

  if (state?.running) {
    const stop = (
      <ActionButton onClick={() => run(() => client.stop().then(setState))}>{trans.__('Stop')}</ActionButton>
    );
    return (
      <Page
        key={step}
        error={error}
        actions={
          <>
            {close}
            {stop}
          </>
        }
      >
        <p role="status" className="oa-share-progress">
          {state.progress || trans.__('Starting')}
        </p>
        <progress aria-label={trans.__('Sharing')} />
        <p className="oa-hint">{trans.__('You can close this and go on working. Share shows it again.')}</p>
      </Page>
    );
  }
  if (state?.report) {
    const { report } = state;
    const confirmed = report.unconfirmed.some(cell => request.confirmed.includes(cell.digest));
    const actions = (
      <>
        <ActionButton onClick={() => setState(null)}>{trans.__('Back')}</ActionButton>
        {close}
        {confirmed && (
          <ActionButton look="primary" onClick={start}>
            {trans.__('Verify again')}
          </ActionButton>
        )}
      </>
    );
    return (
      <Page key={step} error={error} actions={actions}>
        <Report report={report} folder={state.request.folder} trans={trans}>
          <Confirmations cells={report.unconfirmed} request={request} change={change} trans={trans} />
        </Report>
        {report.files.length > 0 && (
          <Publish client={client} folder={state.request.folder} verified={report.verified} />
        )}
      </Page>
    );
  }
  const submit = (
    <ActionButton look="primary" disabled={!request.folder.trim()} onClick={start}>
      {trans.__('Make and verify')}
    </ActionButton>
  );
  return (
    <Page
      key={step}
      error={error ?? state?.error ?? undefined}
      actions={
        <>
          {close}
          {submit}
        </>
      }
    >
      <Choices preview={preview} request={request} change={change} trans={trans} />
    </Page>
  );
}
